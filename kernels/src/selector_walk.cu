#include "tightlane/kernels/selector_walk.h"

#include "softmax.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

struct Params {
  FloatRows<3> scores;
  Rows<const int64_t, 2> candidate_ids;
  const float* temperature;
  const uint8_t* greedy;
  Rows<const float, 1> uniforms;
  Rows<int64_t, 1> tokens;
  Rows<float, 2> probs;
  int64_t steps;
  int candidates;
};

// One step's scores, and where its probabilities go, if anywhere.
struct Step {
  const Params& params;
  int64_t first_score;
  float* probs;

  // NaN counts as masked, so that it cannot spread through a sum.
  TIGHTLANE_DEVICE float masked_score(int candidate) const {
    return max_ignoring_nan(score(candidate), -kInfinity);
  }
  TIGHTLANE_DEVICE float score(int candidate) const {
    return params.scores.at(first_score + candidate);
  }
};

TIGHTLANE_DEVICE Peak find_peak(const Step& step) {
  const int candidates = step.params.candidates;
  Peak peak = Peak::none(candidates);
  for (int i = thread_in_block(); i < candidates; i += block_threads()) {
    peak = peak.merged({step.score(i), i});
  }
  return wave_peak(peak, block_threads());
}

TIGHTLANE_DEVICE int choose_greedily(const Step& step, Peak peak) {
  const int candidates = step.params.candidates;
  const int choice = peak.index < candidates ? peak.index : 0;  // A row of NaN has no peak.
  if (step.probs != nullptr) {
    for (int i = thread_in_block(); i < candidates; i += block_threads()) {
      step.probs[i] = i == choice ? 1.0f : 0.0f;
    }
  }
  return choice;
}

// The lowest candidate whose running probability passes `uniform`, or the highest possible one if
// rounding leaves none. The peak is finite, so some candidate is possible.
TIGHTLANE_DEVICE int draw(const Step& step, SoftmaxWeight weight, float uniform) {
  const int candidates = step.params.candidates;
  const int width = block_threads();
  float total = 0;
  for (int i = thread_in_block(); i < candidates; i += width) total += weight(step.masked_score(i));
  total = wave_sum(total, width);

  struct Bounds {
    int lowest_passing;
    int highest_possible;
  } bounds = {candidates, 0};
  float before = 0;
  for (int first = 0; first < candidates; first += width) {
    const int i = first + thread_in_block();
    const float probability = i < candidates ? divide(weight(step.masked_score(i)), total) : 0.0f;
    if (i < candidates && step.probs != nullptr) step.probs[i] = probability;
    const float running = before + wave_prefix_sum(probability, width);
    before = shuffle(running, width - 1);
    if (probability > 0) {
      bounds.highest_possible = i;
      if (running > uniform) bounds.lowest_passing = least(bounds.lowest_passing, i);
    }
  }
  const auto merge = [](Bounds a, Bounds b) {
    return Bounds{least(a.lowest_passing, b.lowest_passing),
                  greatest(a.highest_possible, b.highest_possible)};
  };
  bounds = wave_reduce(bounds, merge, width);
  return least(bounds.lowest_passing, bounds.highest_possible);
}

// Split:     a block of at most one wave takes a request; its lanes stride over the candidates.
// Invariant: every lane holds the same choice, and it lies in [0, K) whatever the scores are.
// Reason:    the choice indexes the next row, so the steps are serial, and a padded request's NaN
//            must not lead the walk into its neighbour.
__global__ void __launch_bounds__(kWaveSize) selector_walk_by_request(const Params params) {
  const int64_t request = block_in_grid();
  const bool greedy = params.greedy[request] != 0;
  const Temperature temperature(params.temperature[request]);
  int64_t* tokens = params.tokens.row(request);
  int choice = 0;
  for (int64_t position = 0; position < params.steps; ++position) {
    const float uniform = params.uniforms.row(request)[position];
    const Step step = {
        params, params.scores.strides.offset(request, position, choice),
        params.probs.data != nullptr ? params.probs.row(request, position) : nullptr};
    const Peak peak = find_peak(step);
    choice = greedy || !is_finite(peak.value)
                 ? choose_greedily(step, peak)
                 : draw(step, SoftmaxWeight(peak.value, temperature), uniform);
    if (position % block_threads() == thread_in_block()) tokens[position] = choice;
  }
  // Each lane turns the choices that it kept into ids, so that no step waits for that load.
  for (int64_t position = thread_in_block(); position < params.steps; position += block_threads()) {
    tokens[position] = params.candidate_ids.row(request, position)[tokens[position]];
  }
}

Status validate(const SelectorWalkArgs& args) {
  Validator check;
  Axis requests{"B"}, steps{"S"}, candidates{"K"};
  check.tensor("scores", args.scores, kActTypes, {&requests, &steps, &candidates, &candidates});
  check.tensor("candidate_ids", args.candidate_ids, DType::kInt64,
               {&requests, &steps, &candidates});
  check.tensor("temperature", args.temperature, DType::kFloat32, {&requests});
  check.tensor("greedy", args.greedy, DType::kBool, {&requests});
  check.tensor("uniforms", args.uniforms, DType::kFloat32, {&requests, &steps});
  check.tensor("tokens", args.tokens, DType::kInt64, {&requests, &steps});
  check.tensor("probs", args.probs, DType::kFloat32, {&requests, &steps, &candidates});
  check.at_least_one(steps);
  check.at_least_one(candidates);
  check.at_most(candidates, kMaxChoices);
  return check.status();
}

}  // namespace

Status selector_walk(const SelectorWalkArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  const Params params = {
      .scores = args.scores,
      .candidate_ids = args.candidate_ids,
      .temperature = args.temperature.as<const float>(),
      .greedy = args.greedy.as<const uint8_t>(),
      .uniforms = args.uniforms,
      .tokens = args.tokens,
      .probs = args.probs,
      .steps = args.scores.shape[1],
      .candidates = static_cast<int>(args.scores.shape[2]),
  };
  return launch(selector_walk_by_request, {args.scores.shape[0], width_for(params.candidates)},
                stream, params);
}

}  // namespace tightlane::kernels
