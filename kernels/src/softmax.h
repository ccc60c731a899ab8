// What the sampling kernels share: a softmax that stays finite, and its greedy limit.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/wave.h"

namespace tightlane::kernels {

// Indices within a row are int, with room for a loop to step past the end.
inline constexpr int kMaxChoices = 1 << 30;

struct Temperature {
  TIGHTLANE_DEVICE explicit Temperature(float value)
      : exp2_factor(gpu::divide(gpu::kLog2E, value)) {}

  float exp2_factor;
};

// exp((x - max) / temperature), for any x up to max.
class SoftmaxWeight {
 public:
  TIGHTLANE_DEVICE SoftmaxWeight(float max, Temperature temperature)
      // If all is masked, every weight is 0 rather than the NaN of -inf - -inf.
      : max_(max == -gpu::kInfinity ? 0.0f : max), factor_(temperature.exp2_factor) {}

  // Subtracts first: x / temperature alone can overflow, while the difference can only reach -inf.
  TIGHTLANE_DEVICE float operator()(float x) const { return gpu::fast_exp2((x - max_) * factor_); }

 private:
  float max_;
  float factor_;
};

// The largest value seen, at the lowest index that holds it. NaN never wins.
struct Peak {
  float value;
  int index;

  // Loses to everything but NaN. `size` is past every real index.
  TIGHTLANE_DEVICE static Peak none(int size) { return {-gpu::kInfinity, size}; }

  TIGHTLANE_DEVICE Peak merged(Peak other) const {
    const bool wins = other.value > value || (other.value == value && other.index < index);
    return wins ? other : *this;
  }
};

TIGHTLANE_DEVICE Peak wave_peak(Peak peak, int width = gpu::kWaveSize) {
  return gpu::wave_reduce(peak, [](Peak a, Peak b) { return a.merged(b); }, width);
}

}  // namespace tightlane::kernels
