#include <fmt/core.h>

#include <algorithm>

#include "reference/draw.h"
#include "reference/edits.h"
#include "reference/math/draw_rule.h"
#include "reference/math/sampling_bounds.h"
#include "reference/math/softmax.h"

namespace tightlane {
namespace {

constexpr double kLargestScore = 1e30;

constexpr const char* kDefinition = R"(
Starting from choice 0, step s takes the row z = `scores[b, s, previous choice]`. A greedy request
chooses the first maximum, and its `probs` is one-hot. Any other has `probs` = softmax(z /
`temperature`), and chooses the first index whose cumulative sum passes its uniform, give or take
1e-4. `tokens` is the chosen candidate's id.

For any scores the choice is in range. A row of only NaN, or only -inf, follows `nan_row`. In any
other row with NaN, +inf or a score past 1e30, the choice and `probs` are unspecified.

Invalid: S or K below 1. Preconditions: distinct ids at each position, and for a request that is
not greedy a temperature in [1e-6, 1e30] and uniforms in [0, 1).
)";

Schema schema() {
  return {.name = "selector_walk",
          .summary = "Walks a lattice of draft candidates, each choice conditioned on the last.",
          .definition = kDefinition,
          .axes = {{"B", "request", AxisRole::kRequest}, {"S", "position"}, {"K", "candidate"}},
          .parameters = {in("scores", kAct | kF32, {"B", "S", "K", "K"}),
                         in("candidate_ids", kI64, {"B", "S", "K"}), in("temperature", kF32, {"B"}),
                         in("greedy", kBoolean, {"B"}), in("uniforms", kF32, {"B", "S"}).optional(),
                         out("tokens", kI64, {"B", "S"}),
                         out("probs", kF32, {"B", "S", "K"}).optional()},
          .conventions = {rng_convention(),
                          {"nan_row",
                           {"first", "in_range"},
                           "A row of only NaN, or only -inf, gives choice 0; or any choice."}}};
}

std::string rejection(const BoundCall& call) {
  return call.size("S") < 1 || call.size("K") < 1 ? "scores has no position or no candidate" : "";
}

std::string precondition(const BoundCall& call) {
  const bool has_uniforms = call->has("uniforms");
  if (has_uniforms != (call.convention("rng") == "uniforms")) return "uniforms disagrees with rng";
  const Range temperatures = Range{kGreedyBelow, kTemperatures.most}.in_float32();
  const Tensor& all_ids = call->tensor("candidate_ids");
  std::vector<Code> ids(call.size("K"));
  for (std::int64_t step = 0; step < call.size("B") * call.size("S"); ++step) {
    load_codes(DType::kInt64, &all_ids.bytes()[step * ids.size() * sizeof(Code)], std::ssize(ids),
               ids.data());
    std::ranges::sort(ids);
    // The judge reads the kernel's choice off its token.
    if (std::ranges::adjacent_find(ids) != ids.end())
      return "a position has two equal candidate_ids";
    const std::int64_t request = step / call.size("S");
    if (call->tensor("greedy").code(request) != 0) continue;
    if (!temperatures.holds(call->tensor("temperature").real(request))) {
      return fmt::format("temperature[{}] is outside [1e-6, 1e30]", request);
    }
    if (has_uniforms && !Range{0, kLastUniform}.holds(call->tensor("uniforms").real(step))) {
      return "a uniform is outside [0, 1)";
    }
  }
  return {};
}

// Returns the index that the kernel took, if it may.
std::int64_t expect_step(Request& request, std::int64_t step, const Row& z) {
  const bool greedy = request["greedy"].integer() != 0;
  const Codes ids = request["candidate_ids"][step].codes();
  const auto expect_token = [&](const Selection& indices) {
    std::vector<Code> tokens;
    for (const std::int64_t index : indices) tokens.push_back(ids[index]);
    return indices[request["tokens"][step].expect_one_of(tokens)];
  };
  std::optional<Part> probs;
  if (request.has("probs")) probs = request["probs"][step];

  // A free choice may rest on these too, so they are live for any scores.
  const double temperature = greedy ? 0 : request["temperature"].real();
  std::optional<double> uniform;
  if (!greedy && request.has("uniforms")) uniform = request["uniforms"][step].real();

  const bool void_row = z.isNaN().all() || (z == -kInfinity).all();
  const bool ordinary = !void_row && (z.abs() <= kLargestScore || z == -kInfinity).all();
  if (ordinary && !greedy) {
    const Rounding& rounding = request.accumulator();
    const Rounding& scaled = request.intermediate();  // Of z / temperature.
    const Row error = (8 * rounding.relative + scaled.relative) * z.abs() + rounding.underflow +
                      scaled.underflow * temperature;
    const Probabilities drawn = softmax(z, error, temperature, rounding);
    if (probs) drawn.expect_in(*probs, rounding);
    const std::int64_t taken = expect_token(drawn_indices(drawn, uniform));
    // Only where rounding cannot move the frequencies.
    if (!uniform && (drawn.high - drawn.low).sum() < 1e-4)
      request["tokens"][step].expect_drawn(drawn.value, taken);
    return taken;
  }

  const Row comparable = z.isNaN().select(-kInfinity, z);
  const std::int64_t best = std::ranges::max_element(comparable) - comparable.begin();
  const bool specified = ordinary || (void_row && request.convention("nan_row") == "first");
  if (probs && specified && greedy) {
    probs->expect(one_hot(z.size(), best), Row::Zero(z.size()));
  } else if (probs) {
    probs->leave_unspecified();
  }
  Selection indices = specified ? Selection{best} : positions(0, z.size());
  if (!specified) std::swap(indices[0], indices[best]);
  return expect_token(indices);
}

void reference(Request& request) {
  std::int64_t previous = 0;
  for (std::int64_t step = 0; step < request.size("S"); ++step) {
    previous = expect_step(request, step, request["scores"][step][previous].row());
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t candidates = draw.size("K", 1, 70);
  draw.size("S", 1, candidates > 32 ? 3 : 9);
  draw.requests(candidates > 32 ? 3 : 33);
  draw.data("scores", draw.chance("huge scores", 12) ? 1e29 : 2, kModerateFills);
  if (draw.chance("masked scores", 3)) {
    Tensor& scores = *draw.tensor("scores");
    for (std::int64_t element = 0; element < scores.size(); ++element) {
      if (random.one_in(2)) scores.set_real(element, -kInfinity);
    }
  }
  // Distinct over the whole tensor, so a token from another position or request shows.
  const std::int64_t first_id = draw.chance("wide ids", 4) ? std::int64_t{1} << 32 : 1;
  Selection ids = positions(first_id, first_id + draw.tensor("candidate_ids")->size());
  random.shuffle(ids);
  draw.values("candidate_ids", [next = ids.begin()]() mutable { return *next++; });

  const bool extreme = draw.chance("extreme parameters", 4);
  draw.values("temperature", [&] {
    return extreme ? random.pick({kGreedyBelow, 0.01, 1.0, kTemperatures.most})
                   : random.uniform(0.3, 1.5);
  });
  draw.set_included("uniforms", draw.convention("rng") == "uniforms");
  draw.values("uniforms", [&] {
    return extreme ? random.pick({0.0, 0.5, kLastUniform}) : random.uniform(0, kLastUniform);
  });
}

}  // namespace

Op selector_walk_op() {
  return {
      .schema = schema(),
      .rejection = rejection,
      .precondition = precondition,
      .reference = reference,
      .draw = draw,
      .production = {{"DFlash2", 256, {{"K", 16}, {"S", 7}, {"scores", "float32"}, {"probs", 1}}}}};
}

}  // namespace tightlane
