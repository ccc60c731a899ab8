#include "tightlane/kernels/sample.h"

#include "sample_cutoff.h"
#include "softmax.h"
#include "tightlane/gpu/philox.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

struct Params {
  Rows<const float, 1> probs;
  const int32_t* top_k;
  const float* top_p;
  const float* min_p;
  const float* uniforms;
  const uint64_t* rng_state;
  int32_t* out;
  Rows<float, 1> filtered_probs;
  int vocabulary;
  int segment_size;
};

TIGHTLANE_DEVICE Filters filters_of(const Params& params, int64_t request) {
  const int top_k = params.top_k != nullptr ? params.top_k[request] : -1;
  return {.top_k = top_k < 0 ? params.vocabulary : top_k,
          .top_p = params.top_p != nullptr ? params.top_p[request] : 1.0f,
          .min_p = params.min_p != nullptr ? params.min_p[request] : 0.0f};
}

TIGHTLANE_DEVICE float uniform_of(const Params& params, int64_t request) {
  if (params.uniforms != nullptr) return params.uniforms[request];
  return to_uniform(philox(params.rng_state[0], params.rng_state[1], request).a);
}

// Sums of one value a thread. Nothing is subtracted, so a sum of zeros is exactly 0.
struct Prefix {
  float before_wave;
  float before_thread;
  float total;
};

TIGHTLANE_DEVICE Prefix block_prefix(float value) {
  if (block_threads() == 1) return {0, 0, value};
  const int lane = lane_in_wave();
  const float through = wave_prefix_sum(value, SampleRow::lanes());
  const float lower_lanes = shuffle(through, greatest(lane - 1, 0));

  __shared__ float by_wave[kMaxBlockThreads / kWaveSize];
  if (lane == SampleRow::lanes() - 1) by_wave[SampleRow::wave()] = through;
  __syncthreads();
  Prefix prefix = {};
  for (int wave = 0; wave * kWaveSize < block_threads(); ++wave) {
    if (wave == SampleRow::wave()) prefix.before_wave = prefix.total;
    prefix.total += by_wave[wave];
  }
  __syncthreads();  // The next call writes the same array.
  prefix.before_thread = prefix.before_wave + (lane > 0 ? lower_lanes : 0.0f);
  return prefix;
}

// A segment or a token, and the kept mass before it.
struct Choice {
  int index;
  float before;
};

// The highest of the block's choices; index 0 if it has none.
TIGHTLANE_DEVICE Choice highest(Choice mine) {
  const auto higher = [](Choice a, Choice b) { return a.index < b.index ? b : a; };
  return team_reduce(mine, Choice{}, higher, block_threads());
}

struct Kept {
  ProbabilityKey cutoff;

  TIGHTLANE_DEVICE float operator()(float probability) const {
    return key_of(probability) >= cutoff ? probability : 0.0f;
  }
};

// The highest kept token of a segment with at most `target` of kept mass before it. The segment's
// first kept token has none, so rounding cannot leave the draw without an answer.
TIGHTLANE_DEVICE int find_token(const SampleRow& row, Kept kept, int segment, float target) {
  const int segment_end = row.segment_begin(segment + 1);
  const int piece = (row.segment_size + block_threads() - 1) / block_threads();
  const int begin = least(row.segment_begin(segment) + thread_in_block() * piece, segment_end);
  const int end = least(begin + piece, segment_end);
  float mass = 0;
  for (int token = begin; token < end; ++token) mass += kept(row.probs[token]);

  Choice mine = {};
  float before = block_prefix(mass).before_thread;
  for (int token = begin; token < end && before <= target; ++token) {
    const float probability = kept(row.probs[token]);
    if (probability > 0) mine.index = token;
    before += probability;
  }
  return highest(mine).index;
}

TIGHTLANE_DEVICE void write_filtered(const SampleRow& row, Kept kept, float total,
                                     float* filtered) {
  const float normaliser = divide(1.0f, total);
  for (auto portion = row.first_portion(); !portion.empty(); portion = portion.next()) {
    const auto given = portion.load(row.probs);
    Portion<float>::Values shares = {};
    portion.for_each([&](int v, int e) { shares[v][e] = kept(given[v][e]) * normaliser; });
    portion.store(filtered, shares);
  }
}

// Split:     a block takes a row. It finds the filters' cutoff, sums the kept mass of each wave's
//            segment, and then searches the one segment in which the uniform falls.
// Invariant: the block's size and the order of every sum depend on the vocabulary's size alone.
//            Every decision comes from a reduction, so all threads take the same branches.
// Reason:    a row's token then does not depend on its batch, and a row of NaN can neither split a
//            barrier nor give a token outside the vocabulary.
__global__ void __launch_bounds__(kMaxBlockThreads) sample_by_row(const Params params) {
  const int64_t request = block_in_grid();
  const SampleRow row = {params.probs.row(request), params.vocabulary, params.segment_size};
  const Kept kept = {find_cutoff(row, filters_of(params, request))};

  float mass = 0;
  row.for_each([&](float probability) { mass += kept(probability); });
  const Prefix prefix = block_prefix(mass);
  const float target = uniform_of(params, request) * prefix.total;
  const bool reached = mass > 0 && prefix.before_wave <= target;
  const Choice segment =
      highest(reached ? Choice{SampleRow::wave(), prefix.before_wave} : Choice{});
  const int token = find_token(row, kept, segment.index, target - segment.before);
  if (thread_in_block() == 0) params.out[request] = token;

  if (params.filtered_probs.data != nullptr) {
    write_filtered(row, kept, prefix.total, params.filtered_probs.row(request));
  }
}

Status validate(const SampleArgs& args) {
  Validator check;
  Axis requests{"B"}, vocabulary{"V"};
  check.tensor("probs", args.probs, DType::kFloat32, {&requests, &vocabulary});
  check.at_least_one(vocabulary);
  check.at_most(vocabulary, kMaxChoices);
  check.tensor("top_k", args.top_k, DType::kInt32, {&requests});
  check.tensor("top_p", args.top_p, DType::kFloat32, {&requests});
  check.tensor("min_p", args.min_p, DType::kFloat32, {&requests});
  check.require(args.uniforms.has_value() != args.rng_state.has_value(),
                "exactly one of uniforms and rng_state must be given");
  check.tensor("uniforms", args.uniforms, DType::kFloat32, {&requests});
  check.fixed_length("rng_state", args.rng_state, DType::kInt64, 2);
  check.tensor("out", args.out, DType::kInt32, {&requests});
  check.tensor("filtered_probs", args.filtered_probs, DType::kFloat32, {&requests, &vocabulary});
  return check.status();
}

}  // namespace

Status sample(const SampleArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  const int64_t vocabulary = args.probs.shape[1];
  const int threads = Portion<float>::team_size(vocabulary, kMaxBlockThreads);
  const int64_t segments = ceil_div(threads, kWaveSize);
  const Params params = {
      .probs = args.probs,
      .top_k = data_or_null<const int32_t>(args.top_k),
      .top_p = data_or_null<const float>(args.top_p),
      .min_p = data_or_null<const float>(args.min_p),
      .uniforms = data_or_null<const float>(args.uniforms),
      .rng_state = data_or_null<const uint64_t>(args.rng_state),
      .out = args.out.as<int32_t>(),
      .filtered_probs = args.filtered_probs,
      .vocabulary = static_cast<int>(vocabulary),
      // Whole vectors, so that every segment of an aligned row is aligned.
      .segment_size =
          static_cast<int>(round_up(ceil_div(vocabulary, segments), kVectorSize<float>)),
  };
  const size_t shared_bytes = sizeof(float) * Candidates::kCapacity * threads;
  return launch(sample_by_row, {args.probs.shape[0], threads, shared_bytes}, stream, params);
}

}  // namespace tightlane::kernels
