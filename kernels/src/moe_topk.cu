#include "tightlane/kernels/moe_topk.h"

#include "softmax.h"
#include "team.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

// A lane has this many experts where a wave has lanes enough, and registers for twice as many.
constexpr int kExpertsPerLane = 8;
constexpr int kKeptPerLane = 2 * kExpertsPerLane;

template <class Act>
struct Params {
  Rows<const Act, 1> logits;
  const float* bias;
  Rows<float, 1> weights;
  Rows<int32_t, 1> ids;
  int64_t tokens;
  int64_t live_tokens;
  int experts;
  int top_k;
  Divisor team_size;
  bool softmax;
  bool renormalize;
};

// A value for each of one lane's experts: the first few from registers, and any others afresh.
struct LaneExperts {
  int lane;
  int team_size;
  int experts;
  Floats<kKeptPerLane> kept;

  template <class Compute>
  TIGHTLANE_DEVICE void update(Compute compute) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kKeptPerLane; ++i) {
      if (lane + i * team_size >= experts) break;
      kept[i] = compute(lane + i * team_size, kept[i]);
    }
  }

  template <class ValueOf, class Visit>
  TIGHTLANE_DEVICE void for_each(ValueOf value_of, Visit visit) const {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kKeptPerLane; ++i) {
      if (lane + i * team_size >= experts) break;
      visit(Peak{kept[i], lane + i * team_size});
    }
    for (int expert = lane + kKeptPerLane * team_size; expert < experts; expert += team_size) {
      visit(Peak{value_of(expert), expert});
    }
  }
};

struct Scoring {
  bool softmax;
  SoftmaxWeight weight;
  float normaliser;

  // Never NaN. Under softmax, one NaN or +inf makes the normaliser NaN, and so the whole row 0.
  TIGHTLANE_DEVICE float operator()(float logit) const {
    return max_ignoring_nan(softmax ? weight(logit) * normaliser : sigmoid(logit), 0.0f);
  }
};

template <class LogitOf>
TIGHTLANE_DEVICE Scoring scoring_of(bool softmax, const LaneExperts& logits, LogitOf logit_of) {
  const Temperature unit(1.0f);
  if (!softmax) return {false, SoftmaxWeight(0.0f, unit), 1.0f};
  float max = -kInfinity;
  logits.for_each(logit_of, [&](Peak logit) { max = max_ignoring_nan(max, logit.value); });
  const SoftmaxWeight weight(wave_max(max, logits.team_size), unit);
  float sum = 0;
  logits.for_each(logit_of, [&](Peak logit) { sum += weight(logit.value); });
  return {true, weight, divide(1.0f, wave_sum(sum, logits.team_size))};
}

// Split:     a team of at most one wave takes a token; its lanes stride over the experts. Round r
//            finds the r-th expert, and lane r of the team, in turns, writes it.
// Invariant: no key is NaN, and a round takes the best expert that ranks strictly after the last
//            round's. A team with no live token has no experts but joins every shuffle.
// Reason:    the ids are then distinct for any logits, with no marks to keep.
template <class Act>
__global__ void moe_topk_by_token(const Params<Act> params) {
  const Division place = params.team_size.divide(thread_in_grid());
  const int64_t token = place.quotient;
  const auto lane = static_cast<int>(place.remainder);
  const auto team_size = static_cast<int>(params.team_size.value());
  const bool live = token < params.live_tokens;
  const int ranks = token < params.tokens ? params.top_k : 0;
  const Act* logits = params.logits.row(token);
  int32_t* ids = params.ids.row(token);
  float* weights = params.weights.row(token);

  const auto logit_of = [&](int expert) { return to_float(logits[expert]); };
  LaneExperts mine = {lane, team_size, live ? params.experts : 0, {}};
  mine.update([&](int expert, float /*unset*/) { return logit_of(expert); });
  const Scoring score = scoring_of(params.softmax, mine, logit_of);
  const auto key_from = [&](int expert, float logit) {
    return score(logit) + (params.bias != nullptr ? params.bias[expert] : 0.0f);
  };
  const auto key_of = [&](int expert) { return key_from(expert, logit_of(expert)); };
  mine.update(key_from);

  Peak last = {kInfinity, -1};
  for (int rank = 0; rank < params.top_k; ++rank) {
    Peak best = Peak::none(params.experts);
    mine.for_each(key_of, [&](Peak key) {
      if (key.value < last.value || (key.value == last.value && key.index > last.index)) {
        best = best.merged(key);
      }
    });
    last = wave_peak(best, team_size);
    if (rank < ranks && (rank & (team_size - 1)) == lane) ids[rank] = live ? last.index : -1;
  }

  // Each lane scores the ids that it wrote: a key less its bias would lose a small score.
  float sum = 0;
  for (int rank = lane; rank < ranks; rank += team_size) {
    const float weight = live ? score(logit_of(ids[rank])) : 0.0f;
    weights[rank] = weight;
    sum += weight;
  }
  if (!params.renormalize) return;
  sum = wave_sum(sum, team_size);
  for (int rank = lane; rank < ranks && sum > 0; rank += team_size) {
    weights[rank] = divide(weights[rank], sum);
  }
}

Status validate(const MoeTopkArgs& args) {
  Validator check;
  Axis tokens{"T"}, experts{"E"}, top_k{"K"};
  check.tensor("logits", args.logits, kActTypes, {&tokens, &experts});
  check.tensor("correction_bias", args.correction_bias, DType::kFloat32, {&experts});
  check.tensor("topk_weights", args.topk_weights, DType::kFloat32, {&tokens, &top_k});
  check.tensor("topk_ids", args.topk_ids, DType::kInt32, {&tokens, &top_k});
  check.at_most(experts, kMaxChoices);
  check.at_least_one(top_k);
  check.at_most(top_k, experts.size);
  check.require(args.scoring_func <= ScoringFunc::kSigmoid,
                "scoring_func is unknown; expected softmax or sigmoid");
  const int64_t live_tokens = args.num_token_non_padded.value_or(0);
  check.require(live_tokens >= 0 && live_tokens <= tokens.size,
                "num_token_non_padded is %ld; expected 0 to T = %ld", live_tokens, tokens.size);
  return check.status();
}

template <class Act>
Status launch_for(const MoeTopkArgs& args, Stream stream) {
  const int64_t tokens = args.logits.shape[0];
  const int team_size = width_for(ceil_div(args.logits.shape[1], kExpertsPerLane));
  const Params<Act> params = {
      .logits = args.logits,
      .bias = data_or_null<const float>(args.correction_bias),
      .weights = args.topk_weights,
      .ids = args.topk_ids,
      .tokens = tokens,
      .live_tokens = args.num_token_non_padded.value_or(tokens),
      .experts = static_cast<int>(args.logits.shape[1]),
      .top_k = static_cast<int>(args.topk_ids.shape[1]),
      .team_size = team_size,
      .softmax = args.scoring_func == ScoringFunc::kSoftmax,
      .renormalize = args.renormalize,
  };
  return launch(moe_topk_by_token<Act>, team_per_row(tokens, team_size), stream, params);
}

}  // namespace

Status moe_topk(const MoeTopkArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.logits.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
