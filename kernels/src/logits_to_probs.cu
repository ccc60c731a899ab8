#include "tightlane/kernels/logits_to_probs.h"

#include "softmax.h"
#include "tightlane/gpu/block.h"
#include "tightlane/gpu/cluster.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr float kGreedyBelow = 1e-6f;

// A wave takes kRunSize consecutive tokens at a time: kVectors vectors for each of its lanes.
constexpr int kSize = kVectorSize<float>;
constexpr int kVectors = 4;
constexpr int kVectorStride = kWaveSize * kSize;
constexpr int kRunSize = kVectors * kVectorStride;

template <class Act>
struct Params {
  Rows<const Act, 1> logits;
  const float* temperature;
  Rows<const float, 1> bias;
  Rows<const int32_t, 1> counts;
  Rows<const uint8_t, 1> prompt_mask;
  const float* repetition_penalty;
  const float* frequency_penalty;
  const float* presence_penalty;
  Rows<const int32_t, 1> stop_ids;
  const int32_t* num_generated;
  const int32_t* min_new_tokens;
  Rows<float, 1> probs;
  int64_t stop_id_count;
  int vocabulary;
  Divisor slices;
  int slice_size;
};

// One lane's part of a run.
struct Share {
  int first_token;
  int vocabulary;

  TIGHTLANE_DEVICE int token(int vector, int element) const {
    return first_token + vector * kVectorStride + element;
  }
  // The count_of for a strided load or store.
  TIGHTLANE_DEVICE int operator()(int vector) const { return vocabulary - token(vector, 0); }
};

using Scores = Array<Floats<kSize>, kVectors>;

template <class Visit>
TIGHTLANE_DEVICE void for_each_element(Visit visit) {
  TIGHTLANE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    TIGHTLANE_UNROLL
    for (int element = 0; element < kSize; ++element) visit(vector, element);
  }
}

struct Penalties {
  float repetition;
  float frequency;
  float presence;

  TIGHTLANE_DEVICE float apply(float logit, int32_t count, bool in_prompt) const {
    if (count > 0) logit -= gpu::fma(frequency, static_cast<float>(count), presence);
    if (count <= 0 && !in_prompt) return logit;
    return logit < 0 ? logit * repetition : divide(logit, repetition);
  }
};

TIGHTLANE_DEVICE float value_or(const float* values, int64_t request, float absent) {
  return values != nullptr ? values[request] : absent;
}

// Computes a row's scores: its logits after penalties, bias and stop mask. kAdjusted is false if
// the call has no bias, counts or prompt mask, which spares their registers.
template <class Act, bool kAdjusted>
class Scorer {
 public:
  TIGHTLANE_DEVICE Scorer(const Params<Act>& params, int64_t request)
      : params_(params),
        request_(request),
        penalties_{value_or(params.repetition_penalty, request, 1.0f),
                   value_or(params.frequency_penalty, request, 0.0f),
                   value_or(params.presence_penalty, request, 0.0f)},
        stops_masked_(params.stop_id_count > 0 &&
                      params.num_generated[request] < params.min_new_tokens[request]) {}

  // Tokens past the vocabulary are masked.
  TIGHTLANE_DEVICE Scores operator()(Share share) const {
    const auto logits = load_share(params_.logits, share);
    Scores scores;
    if constexpr (kAdjusted) {
      const auto bias = load_share(params_.bias, share);
      const auto counts = load_share(params_.counts, share);
      const auto in_prompt = load_share(params_.prompt_mask, share);
      for_each_element([&](int v, int e) {
        scores[v][e] =
            penalties_.apply(to_float(logits[v][e]), counts[v][e], in_prompt[v][e] != 0) +
            bias[v][e];
      });
    } else {
      for_each_element([&](int v, int e) { scores[v][e] = to_float(logits[v][e]); });
    }
    if (share(kVectors - 1) < kSize) {
      mask_if(scores, share, [&](int token) { return token >= share.vocabulary; });
    }
    if (stops_masked_) mask_stop_tokens(scores, share);
    return scores;
  }

 private:
  // An absent tensor reads as zeros.
  template <class T>
  TIGHTLANE_DEVICE Vectors<T, kSize, kVectors> load_share(const Rows<const T, 1>& rows,
                                                          Share share) const {
    if (rows.data == nullptr) return {};
    return load_strided<kSize, kVectors>(rows.row(request_) + share.first_token, kVectorStride,
                                         share);
  }

  template <class Predicate>
  TIGHTLANE_DEVICE static void mask_if(Scores& scores, Share share, Predicate is_masked) {
    for_each_element([&](int v, int e) {
      if (is_masked(share.token(v, e))) scores[v][e] = -kInfinity;
    });
  }

  TIGHTLANE_DEVICE void mask_stop_tokens(Scores& scores, Share share) const {
    for (int64_t i = 0; i < params_.stop_id_count; ++i) {
      const int32_t id = params_.stop_ids.row(request_)[i];
      if (id < share.first_token || id >= share.first_token + kRunSize) continue;
      mask_if(scores, share, [id](int token) { return token == id; });
    }
  }

  const Params<Act>& params_;
  int64_t request_;
  Penalties penalties_;
  bool stops_masked_;
};

// A rule sums up scores in a Summary, merges a wave's summaries, and maps a score to its
// probability given the whole row's summary.
struct GreedyRule {
  using Summary = Peak;

  TIGHTLANE_DEVICE static Peak none() { return Peak::none(kMaxChoices); }

  TIGHTLANE_DEVICE void add(Peak& peak, const Scores& scores, Share share) const {
    for_each_element([&](int v, int e) { peak = peak.merged({scores[v][e], share.token(v, e)}); });
  }

  TIGHTLANE_DEVICE Peak operator()(Peak mine) const { return wave_peak(mine); }

  TIGHTLANE_DEVICE auto probability(Peak peak) const {
    return [peak](float /*score*/, int token) { return token == peak.index ? 1.0f : 0.0f; };
  }
};

struct SoftmaxRule {
  // The sum of some tokens' weights, taken relative to the largest of their scores.
  struct Summary {
    float max;
    float sum;
  };

  Temperature temperature;

  TIGHTLANE_DEVICE static Summary none() { return {-kInfinity, 0.0f}; }

  TIGHTLANE_DEVICE void add(Summary& summary, const Scores& scores, Share /*share*/) const {
    float max = summary.max;
    for_each_element([&](int v, int e) { max = max_ignoring_nan(max, scores[v][e]); });
    const SoftmaxWeight weight(max, temperature);
    float sum = 0;
    for_each_element([&](int v, int e) { sum += weight(scores[v][e]); });
    summary = {max, gpu::fma(summary.sum, weight(summary.max), sum)};
  }

  TIGHTLANE_DEVICE Summary operator()(Summary mine) const {
    const float max = wave_max(mine.max);
    return {max, wave_sum(mine.sum * SoftmaxWeight(max, temperature)(mine.max))};
  }

  TIGHTLANE_DEVICE auto probability(Summary row) const {
    return [weight = SoftmaxWeight(row.max, temperature), normaliser = divide(1.0f, row.sum)](
               float score, int /*token*/) { return weight(score) * normaliser; };
  }
};

// A team is the blocks that share a row. This one is a single block, on any device. It has no room
// for the scores, and computes them again in the second pass.
struct BlockTeam {
  static constexpr int kThreads = 512;
  static constexpr bool kSliceFitsCache = false;

  TIGHTLANE_DEVICE static void start() {}
  TIGHTLANE_DEVICE static void keep(int /*index*/, const Scores& /*scores*/) {}

  template <class Compute>
  TIGHTLANE_DEVICE static Scores recall(int /*index*/, Compute compute) {
    return compute();
  }

  template <class Rule>
  TIGHTLANE_DEVICE static auto reduce(typename Rule::Summary summary, Rule rule) {
    return block_reduce(summary, Rule::none(), rule);
  }
};

// The consecutive tokens of one row that a block takes.
struct Slice {
  int64_t request;
  int first_token;
  int size;
};

template <class Team, class Act, class Scorer, class Rule>
TIGHTLANE_DEVICE void write_slice(const Params<Act>& params, Slice slice, const Scorer& scorer,
                                  Rule rule) {
  const int first_index = thread_in_block() / kWaveSize * kRunSize + lane_in_wave() * kSize;
  const int step = block_threads() / kWaveSize * kRunSize;

  typename Rule::Summary summary = Rule::none();
  for (int index = first_index; index < slice.size; index += step) {
    const Share share = {slice.first_token + index, params.vocabulary};
    const Scores scores = scorer(share);
    Team::keep(index, scores);
    rule.add(summary, scores, share);
  }
  const auto probability = rule.probability(Team::reduce(summary, rule));
  for (int index = first_index; index < slice.size; index += step) {
    const Share share = {slice.first_token + index, params.vocabulary};
    Scores values = Team::recall(index, [&] { return scorer(share); });
    for_each_element(
        [&](int v, int e) { values[v][e] = probability(values[v][e], share.token(v, e)); });
    store_strided(params.probs.row(slice.request) + share.first_token, kVectorStride, values,
                  share);
  }
}

// Split:     a team of blocks takes a row, each block one slice of it, and each wave runs of that
//            slice. One pass sums up the scores and a second writes the probabilities.
// Invariant: a thread has the same tokens in both passes. The slices and the order of every sum
//            depend on the vocabulary's size alone.
// Reason:    the team then meets only once, to merge its summaries, and a row's bits do not depend
//            on its batch.
template <class Act, bool kAdjusted, class Team>
__global__ void __launch_bounds__(Team::kThreads)
    logits_to_probs_by_slice(const Params<Act> params) {
  Team::start();
  const auto [request, slice_index] = params.slices.divide(block_in_grid());
  const int first_token = static_cast<int>(slice_index) * params.slice_size;
  const Slice slice = {request, first_token,
                       count_before(params.vocabulary, first_token, params.slice_size)};
  // The logits alone are too few loads in flight to hide the memory's latency.
  if constexpr (Team::kSliceFitsCache && !kAdjusted)
    block_prefetch(params.logits.row(request) + first_token, slice.size);
  const float temperature = params.temperature[request];
  const Scorer<Act, kAdjusted> scorer(params, request);
  if (temperature < kGreedyBelow) {
    write_slice<Team>(params, slice, scorer, GreedyRule());
  } else {
    write_slice<Team>(params, slice, scorer, SoftmaxRule{Temperature(temperature)});
  }
}

template <class Team, class Act>
auto kernel_for(const Params<Act>& params) {
  const bool adjusted = params.bias.data != nullptr || params.counts.data != nullptr ||
                        params.prompt_mask.data != nullptr;
  return adjusted ? logits_to_probs_by_slice<Act, true, Team>
                  : logits_to_probs_by_slice<Act, false, Team>;
}

int threads_for(int slice_size, int runs_per_wave, int max_threads) {
  const int64_t waves = ceil_div(slice_size, int64_t{runs_per_wave} * kRunSize);
  return static_cast<int>(least<int64_t>(waves * kWaveSize, max_threads));
}

#if defined(__CUDACC__)
// A cluster keeps a whole row's scores in its shared memory, so that device memory sees each input
// once and each probability once.
struct ClusterTeam {
  static constexpr int kThreads = 384;
  static constexpr bool kSliceFitsCache = true;
  static constexpr int kMinSliceSize = 4096;

  TIGHTLANE_DEVICE static void start() { cluster_announce_start(); }

  TIGHTLANE_DEVICE static float4& cell(int index, int vector) {
    return dynamic_shared<float4>()[(index + vector * kVectorStride) / unsigned{kSize}];
  }

  TIGHTLANE_DEVICE static void keep(int index, const Scores& scores) {
    TIGHTLANE_UNROLL
    for (int v = 0; v < kVectors; ++v) cell(index, v) = bit_cast<float4>(scores[v]);
  }

  template <class Compute>
  TIGHTLANE_DEVICE static Scores recall(int index, Compute /*compute*/) {
    Scores scores;
    TIGHTLANE_UNROLL
    for (int v = 0; v < kVectors; ++v) scores[v] = bit_cast<Floats<kSize>>(cell(index, v));
    return scores;
  }

  template <class Rule>
  TIGHTLANE_DEVICE static auto reduce(typename Rule::Summary summary, Rule rule) {
    return cluster_reduce(summary, Rule::none(), rule);
  }
};

template <class Act>
std::optional<Status> launch_in_clusters(Params<Act> params, int64_t requests, Stream stream) {
  const int slices = least(params.vocabulary / ClusterTeam::kMinSliceSize, kMaxClusterBlocks);
  if (slices < 2) return std::nullopt;
  params.slices = slices;
  params.slice_size = round_up(ceil_div(params.vocabulary, slices), kRunSize);
  // Measured on the H100: with more threads, registers limit the blocks on a multiprocessor, and
  // with fewer each block is slow. Past this size shared memory sets that limit anyway.
  constexpr int kRunsPerWave = 3;
  constexpr int kLargeSliceSize = 14000;
  const int max_threads = params.slice_size > kLargeSliceSize ? ClusterTeam::kThreads : 256;
  const int threads = threads_for(params.slice_size, kRunsPerWave, max_threads);
  const LaunchShape shape = {requests * slices, threads, params.slice_size * sizeof(float)};
  return launch_clusters(kernel_for<ClusterTeam>(params), shape, slices, stream, params);
}
#endif

template <class Act>
Status launch_for(const LogitsToProbsArgs& args, Stream stream) {
  const int64_t requests = args.logits.shape[0];
  const int vocabulary = static_cast<int>(args.logits.shape[1]);
  const Params<Act> params = {
      .logits = args.logits,
      .temperature = args.temperature.as<const float>(),
      .bias = args.logit_bias,
      .counts = args.token_counts,
      .prompt_mask = args.prompt_mask,
      .repetition_penalty = data_or_null<const float>(args.repetition_penalty),
      .frequency_penalty = data_or_null<const float>(args.frequency_penalty),
      .presence_penalty = data_or_null<const float>(args.presence_penalty),
      .stop_ids = args.stop_token_ids,
      .num_generated = data_or_null<const int32_t>(args.num_generated),
      .min_new_tokens = data_or_null<const int32_t>(args.min_new_tokens),
      .probs = args.probs,
      .stop_id_count = args.stop_token_ids ? args.stop_token_ids->shape[1] : 0,
      .vocabulary = vocabulary,
      .slices = 1,
      .slice_size = vocabulary,
  };
#if defined(__CUDACC__)
  if (const auto status = launch_in_clusters(params, requests, stream)) return *status;
#endif
  return launch(kernel_for<BlockTeam>(params),
                {requests, threads_for(vocabulary, 1, BlockTeam::kThreads)}, stream, params);
}

Status validate(const LogitsToProbsArgs& args) {
  Validator check;
  Axis requests{"B"}, vocabulary{"V"}, stop_ids{"M"};
  check.tensor("logits", args.logits, kActTypes, {&requests, &vocabulary});
  check.at_least_one(vocabulary);
  check.at_most(vocabulary, kMaxChoices);
  check.tensor("temperature", args.temperature, DType::kFloat32, {&requests});
  check.tensor("logit_bias", args.logit_bias, DType::kFloat32, {&requests, &vocabulary});
  check.tensor("token_counts", args.token_counts, DType::kInt32, {&requests, &vocabulary});
  check.tensor("prompt_mask", args.prompt_mask, DType::kBool, {&requests, &vocabulary});
  check.tensor("repetition_penalty", args.repetition_penalty, DType::kFloat32, {&requests});
  check.tensor("frequency_penalty", args.frequency_penalty, DType::kFloat32, {&requests});
  check.tensor("presence_penalty", args.presence_penalty, DType::kFloat32, {&requests});
  const bool has_stop_ids = args.stop_token_ids.has_value();
  check.require(args.num_generated.has_value() == has_stop_ids &&
                    args.min_new_tokens.has_value() == has_stop_ids,
                "stop_token_ids, num_generated and min_new_tokens must be given together");
  check.tensor("stop_token_ids", args.stop_token_ids, DType::kInt32, {&requests, &stop_ids});
  check.tensor("num_generated", args.num_generated, DType::kInt32, {&requests});
  check.tensor("min_new_tokens", args.min_new_tokens, DType::kInt32, {&requests});
  check.tensor("probs", args.probs, DType::kFloat32, {&requests, &vocabulary});
  return check.status();
}

}  // namespace

Status logits_to_probs(const LogitsToProbsArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.logits.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
