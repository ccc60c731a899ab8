#include "tightlane/kernels/logits_to_probs.h"

#include "softmax.h"
#include "tightlane/gpu/block.h"
#include "tightlane/gpu/cluster.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr float kGreedyBelow = 1e-6f;
constexpr int kSize = kVectorSize<float>;
constexpr int kLoadsInFlight = 4;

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
  int slices;
  int slice_size;
};

// The consecutive tokens of one row that a block works on. A thread owns every block_threads()-th
// vector of them, in every pass.
struct Slice {
  int64_t request;
  int first_token;
  int size;
  float* scores;  // Holds the adjusted logits between passes.

  // Calls visit(index, scores) for each vector that this thread owns. The tail reads as masked.
  template <class Visit>
  TIGHTLANE_DEVICE void for_each_vector(Visit visit) const {
    for (int index = thread_in_block() * kSize; index < size; index += block_threads() * kSize) {
      Floats<kSize> values = to_floats(load<kSize>(scores + index, size - index));
      mask_tail(values, size - index);
      visit(index, values);
    }
  }

  TIGHTLANE_DEVICE static void mask_tail(Floats<kSize>& values, int count) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) {
      if (i >= count) values[i] = -kInfinity;
    }
  }
};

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

// An absent tensor reads as zeros.
template <class T>
TIGHTLANE_DEVICE Vector<T, kSize> load_tokens(const Rows<const T, 1>& rows, const Slice& slice,
                                              int index) {
  if (rows.data == nullptr) return {};
  return load<kSize>(rows.row(slice.request) + slice.first_token + index, slice.size - index);
}

// Fills slice.scores with the penalised and biased logits. This is the only pass over the inputs.
template <class Act>
TIGHTLANE_DEVICE void adjust_logits(const Params<Act>& params, const Slice& slice) {
  const Penalties penalties = {value_or(params.repetition_penalty, slice.request, 1.0f),
                               value_or(params.frequency_penalty, slice.request, 0.0f),
                               value_or(params.presence_penalty, slice.request, 0.0f)};
  const bool penalised = params.counts.data != nullptr || params.prompt_mask.data != nullptr;
  const int step = block_threads() * kSize;
  for (int first = thread_in_block() * kSize; first < slice.size; first += kLoadsInFlight * step) {
    Vector<Act, kSize> logits[kLoadsInFlight];
    Vector<float, kSize> bias[kLoadsInFlight];
    Vector<int32_t, kSize> counts[kLoadsInFlight];
    Vector<uint8_t, kSize> in_prompt[kLoadsInFlight];
    TIGHTLANE_UNROLL
    for (int n = 0; n < kLoadsInFlight; ++n) {
      const int index = first + n * step;
      if (index >= slice.size) break;
      logits[n] = load_tokens(params.logits, slice, index);
      bias[n] = load_tokens(params.bias, slice, index);
      counts[n] = load_tokens(params.counts, slice, index);
      in_prompt[n] = load_tokens(params.prompt_mask, slice, index);
    }
    TIGHTLANE_UNROLL
    for (int n = 0; n < kLoadsInFlight; ++n) {
      const int index = first + n * step;
      if (index >= slice.size) break;
      Floats<kSize> scores = to_floats(logits[n]);
      if (penalised) {
        TIGHTLANE_UNROLL
        for (int i = 0; i < kSize; ++i) {
          scores[i] = penalties.apply(scores[i], counts[n][i], in_prompt[n][i] != 0);
        }
      }
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) scores[i] += bias[n][i];
      store_floats(slice.scores + index, scores, slice.size - index);
    }
  }
}

template <class Act>
TIGHTLANE_DEVICE void mask_stop_tokens(const Params<Act>& params, const Slice& slice) {
  if (params.stop_id_count == 0) return;
  if (params.num_generated[slice.request] >= params.min_new_tokens[slice.request]) return;
  // Only a token's owner masks it, so neither a repeated id nor the other passes can race with it.
  for (int64_t i = 0; i < params.stop_id_count; ++i) {
    const int64_t index = int64_t{params.stop_ids.row(slice.request)[i]} - slice.first_token;
    if (index < 0 || index >= slice.size) continue;
    const int owner = static_cast<int>(index) / kSize % block_threads();
    if (owner == thread_in_block()) slice.scores[index] = -kInfinity;
  }
}

template <class Team>
TIGHTLANE_DEVICE void write_one_hot(float* probs, const Slice& slice) {
  const Peak none = Peak::none(kMaxChoices);
  Peak peak = none;
  slice.for_each_vector([&](int index, const Floats<kSize>& scores) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) peak = peak.merged({scores[i], slice.first_token + index + i});
  });
  peak = Team::reduce(peak, none, [](Peak mine) { return wave_peak(mine); });
  slice.for_each_vector([&](int index, Floats<kSize> values) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) {
      values[i] = slice.first_token + index + i == peak.index ? 1.0f : 0.0f;
    }
    store_floats(probs + index, values, slice.size - index);
  });
}

// The sum of some tokens' weights, taken relative to the largest of their scores.
struct Mass {
  float max;
  float sum;
};

template <class Team>
TIGHTLANE_DEVICE void write_softmax(float* probs, const Slice& slice, float temperature) {
  const Mass none = {-kInfinity, 0.0f};
  Mass mass = none;
  slice.for_each_vector([&](int /*index*/, const Floats<kSize>& scores) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) mass.max = max_ignoring_nan(mass.max, scores[i]);
  });
  const SoftmaxWeight own_weight(mass.max, temperature);
  slice.for_each_vector([&](int /*index*/, const Floats<kSize>& scores) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) mass.sum += own_weight(scores[i]);
  });
  mass = Team::reduce(mass, none, [temperature](Mass mine) {
    const float max = wave_max(mine.max);
    return Mass{max, wave_sum(mine.sum * SoftmaxWeight(max, temperature)(mine.max))};
  });

  const SoftmaxWeight weight(mass.max, temperature);
  const float normaliser = divide(1.0f, mass.sum);
  slice.for_each_vector([&](int index, Floats<kSize> values) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) values[i] = weight(values[i]) * normaliser;
    store_floats(probs + index, values, slice.size - index);
  });
}

// A team is the blocks that share a row. This one is a single block, on any device, and it keeps
// the scores in the row of `probs`.
struct BlockTeam {
  static constexpr int kThreads = 512;
  [[maybe_unused]] static constexpr int kResidentBlocks = 1;

  TIGHTLANE_DEVICE static float* start(float* probs) { return probs; }

  template <class T, class OverWave>
  TIGHTLANE_DEVICE static T reduce(T value, T identity, OverWave over_wave) {
    return block_reduce(value, identity, over_wave);
  }
};

// Split:     a team of blocks takes a row, and each block one slice of it.
// Invariant: a thread reads back only the scores that it wrote. The slices and the order of every
//            sum depend on the vocabulary's size alone.
// Reason:    the team then meets once, to merge its maxima and sums, and a row's bits do not depend
//            on its batch.
template <class Act, class Team>
__global__ void __launch_bounds__(Team::kThreads, Team::kResidentBlocks)
    logits_to_probs_by_slice(const Params<Act> params) {
  const int64_t request = block_in_grid() / params.slices;
  const int first_token = static_cast<int>(block_in_grid() % params.slices) * params.slice_size;
  float* probs = params.probs.row(request) + first_token;
  const Slice slice = {request, first_token,
                       count_before(params.vocabulary, first_token, params.slice_size),
                       Team::start(probs)};
  const float temperature = params.temperature[request];
  adjust_logits(params, slice);
  mask_stop_tokens(params, slice);
  if (temperature < kGreedyBelow) {
    write_one_hot<Team>(probs, slice);
  } else {
    write_softmax<Team>(probs, slice, temperature);
  }
}

#if defined(__CUDACC__)
// A cluster holds a whole row's scores in its shared memory, so that device memory sees each input
// once and each probability once.
struct ClusterTeam {
  static constexpr int kThreads = 256;
  static constexpr int kResidentBlocks = 3;
  static constexpr int kMinSliceSize = kThreads * kSize * kLoadsInFlight;

  TIGHTLANE_DEVICE static float* start(float* /*probs*/) {
    cluster_announce_start();
    return dynamic_shared<float>();
  }

  template <class T, class OverWave>
  TIGHTLANE_DEVICE static T reduce(T value, T identity, OverWave over_wave) {
    return cluster_reduce(value, identity, over_wave);
  }
};

template <class Act>
std::optional<Status> launch_in_clusters(Params<Act> params, int64_t requests, Stream stream) {
  params.slices = least(params.vocabulary / ClusterTeam::kMinSliceSize, kMaxClusterBlocks);
  if (params.slices < 2) return std::nullopt;
  params.slice_size = round_up(ceil_div(params.vocabulary, params.slices), kWaveSize * kSize);
  const LaunchShape shape = {requests * params.slices, ClusterTeam::kThreads,
                             params.slice_size * sizeof(float)};
  return launch_clusters(logits_to_probs_by_slice<Act, ClusterTeam>, shape, params.slices, stream,
                         params);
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
  const int64_t threads = round_up(ceil_div(vocabulary, kSize), kWaveSize);
  const LaunchShape shape = {requests,
                             static_cast<int>(least<int64_t>(threads, BlockTeam::kThreads))};
  return launch(logits_to_probs_by_slice<Act, BlockTeam>, shape, stream, params);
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
