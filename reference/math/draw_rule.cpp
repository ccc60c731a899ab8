#include "reference/math/draw_rule.h"

namespace tightlane {
namespace {

constexpr double kUniformSlack = 1e-4;

}  // namespace

Convention rng_convention() {
  return {"rng",
          {"uniforms", "internal"},
          "The caller gives the uniforms, or the kernel makes its own random numbers."};
}

Selection drawn_indices(const Probabilities& probs, std::optional<double> uniform) {
  Selection indices;
  double before_least = 0;
  double through = 0;
  double through_most = 0;
  for (Eigen::Index index = 0; index < probs.value.size(); ++index) {
    through += probs.value[index];
    through_most += probs.high[index];
    const bool exact = uniform && through > *uniform && through - probs.value[index] <= *uniform;
    // Below half of the least float32, a probability is 0 in any kernel but one in float64.
    const bool possible = exact || probs.high[index] >= 0x1p-150;
    if (possible && (!uniform || (before_least <= *uniform + kUniformSlack &&
                                  through_most > *uniform - kUniformSlack))) {
      indices.insert(exact ? indices.begin() : indices.end(), index);
    }
    before_least += probs.low[index];
  }
  return indices;
}

}  // namespace tightlane
