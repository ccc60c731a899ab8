#include "tightlane/kernels/rope.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 128;
constexpr int kHeadsPerThread = 4;
constexpr int kMropeAxes = 3;

// Where the angles come from.
struct Table {
  Rows<const int64_t, 1> positions;  // A row an axis; plain RoPE has row 0 alone.
  FloatRows<1> cos_sin;
  const int32_t* sections;
  bool sections_interleave;
  int64_t pairs;
};

template <class Act>
struct Params {
  Table table;
  Rows<Act, 2> q;
  Rows<Act, 2> k;
  int64_t tokens;
  int64_t q_heads;
  int64_t k_heads;
  int64_t q_head_groups;
  Divisor head_groups;
  Divisor pair_vectors;
};

template <int kSize>
struct Angles {
  Floats<kSize> cos;
  Floats<kSize> sin;
};

// Which axis of M-RoPE turns a pair.
struct Sections {
  int64_t time, height, width;
  bool interleave;

  TIGHTLANE_DEVICE int axis_of(int64_t pair) const {
    if (!interleave) return pair < time ? 0 : pair < time + height ? 1 : 2;
    const auto axis = static_cast<int>(pair % kMropeAxes);
    return pair < kMropeAxes * (axis == 1 ? height : width) ? axis : 0;
  }
};

template <int kSize>
TIGHTLANE_DEVICE Angles<kSize> load_angles(const Table& table, int64_t token, int64_t first_pair,
                                           int count) {
  const auto load_axis = [&](int axis) {
    const int64_t cosines =
        table.cos_sin.strides.offset(table.positions.row(axis)[token]) + first_pair;
    return Angles<kSize>{table.cos_sin.at<kSize>(cosines, count),
                         table.cos_sin.at<kSize>(cosines + table.pairs, count)};
  };
  Angles<kSize> angles = load_axis(0);
  if (table.sections == nullptr) return angles;

  const Sections sections = {table.sections[0], table.sections[1], table.sections[2],
                             table.sections_interleave};
  for (int axis = 1; axis < kMropeAxes; ++axis) {
    uint32_t chosen = 0;
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i)
      chosen |= (sections.axis_of(first_pair + i) == axis ? 1u : 0u) << i;
    if (chosen == 0) continue;
    const Angles<kSize> other = load_axis(axis);
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) {
      if ((chosen >> i & 1) == 0) continue;
      angles.cos[i] = other.cos[i];
      angles.sin[i] = other.sin[i];
    }
  }
  return angles;
}

// Two vectors hold kSize pairs: one member of each in either vector, or else side by side.
template <bool kNeox, class Act, int kSize>
TIGHTLANE_DEVICE Array<Floats<kSize>, 2> rotate(const Vectors<Act, kSize, 2>& given,
                                                const Angles<kSize>& angles) {
  Array<Floats<kSize>, 2> turned;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) {
    const int at_a = kNeox ? i : 2 * i;
    const int at_b = kNeox ? kSize + i : 2 * i + 1;
    const float a = to_float(given[at_a / kSize][at_a % kSize]);
    const float b = to_float(given[at_b / kSize][at_b % kSize]);
    turned[at_a / kSize][at_a % kSize] = gpu::fma(a, angles.cos[i], -b * angles.sin[i]);
    turned[at_b / kSize][at_b % kSize] = gpu::fma(b, angles.cos[i], a * angles.sin[i]);
  }
  return turned;
}

// Split:     a thread takes the same vector of pairs in kHeadsPerThread heads of one token, all of
//            q or all of k.
// Invariant: both members of a pair have one thread, and no thread touches an element from R on.
// Reason:    the rotation is then safe in place. The heads share one read of the table, and their
//            loads are in flight while it waits for the position.
template <class Act, bool kNeox>
__global__ void __launch_bounds__(kThreads) rope_by_head_group(const Params<Act> params) {
  constexpr int kSize = kVectorSize<Act>;
  const auto [tile, vector] = params.pair_vectors.divide(thread_in_grid());
  const auto [token, head_group] = params.head_groups.divide(tile);
  if (token >= params.tokens) return;

  const bool in_q = head_group < params.q_head_groups;
  const Rows<Act, 2> rows = in_q ? params.q : params.k;
  const int64_t first_head = (head_group - (in_q ? 0 : params.q_head_groups)) * kHeadsPerThread;
  const int heads =
      count_before(in_q ? params.q_heads : params.k_heads, first_head, kHeadsPerThread);

  const int64_t first_pair = vector * kSize;
  const int pairs = count_before(params.table.pairs, first_pair, kSize);
  const int64_t column = kNeox ? first_pair : 2 * first_pair;
  const int64_t distance = kNeox ? params.table.pairs : kSize;
  const auto count_of = [pairs](int half) { return kNeox ? pairs : 2 * pairs - half * kSize; };

  Array<Vectors<Act, kSize, 2>, kHeadsPerThread> given = {};
  TIGHTLANE_UNROLL
  for (int head = 0; head < kHeadsPerThread; ++head) {
    if (head >= heads) continue;
    const Act* source = rows.row(token, first_head + head) + column;
    given[head] = load_strided<kSize, 2>(source, distance, count_of);
  }
  const Angles<kSize> angles = load_angles<kSize>(params.table, token, first_pair, pairs);
  TIGHTLANE_UNROLL
  for (int head = 0; head < kHeadsPerThread; ++head) {
    if (head >= heads) continue;
    store_strided(rows.row(token, first_head + head) + column, distance,
                  rotate<kNeox>(given[head], angles), count_of);
  }
}

Status validate(const RopeArgs& args) {
  Validator check;
  Axis tokens{"T"}, q_heads{"H"}, k_heads{"Hkv"}, channels{"D"}, positions{"P"}, rotated{"R"};
  Axis axes{"axes", kMropeAxes, "mrope_section"};
  const DTypes act(args.q.dtype, "q");
  check.tensor("q", args.q, kActTypes, {&tokens, &q_heads, &channels});
  check.tensor("k", args.k, act, {&tokens, &k_heads, &channels});
  check.tensor("cos_sin_cache", args.cos_sin_cache, act | DType::kFloat32, {&positions, &rotated});
  check.fixed_length("mrope_section", args.mrope_section, DType::kInt32, kMropeAxes);
  if (args.mrope_section) {
    check.tensor("positions", args.positions, DType::kInt64, {&axes, &tokens});
  } else {
    check.tensor("positions", args.positions, DType::kInt64, {&tokens});
    check.require(!args.mrope_interleaved, "mrope_interleaved needs mrope_section");
  }
  check.require(rotated.size >= 2 && rotated.size % 2 == 0 && rotated.size <= channels.size,
                "cos_sin_cache has R = %ld; expected an even number from 2 to D = %ld",
                rotated.size, channels.size);
  return check.status();
}

template <class Act>
Status launch_for(const RopeArgs& args, Stream stream) {
  const int64_t pairs = args.cos_sin_cache.shape[1] / 2;
  const int64_t k_heads = args.k ? args.k->shape[1] : 0;
  const int64_t q_head_groups = ceil_div(args.q.shape[1], kHeadsPerThread);
  const Params<Act> params = {
      .table = {.positions = args.positions,
                .cos_sin = args.cos_sin_cache,
                .sections = data_or_null<const int32_t>(args.mrope_section),
                .sections_interleave = args.mrope_interleaved,
                .pairs = pairs},
      .q = args.q,
      .k = args.k,
      .tokens = args.q.shape[0],
      .q_heads = args.q.shape[1],
      .k_heads = k_heads,
      .q_head_groups = q_head_groups,
      .head_groups = q_head_groups + ceil_div(k_heads, kHeadsPerThread),
      .pair_vectors = ceil_div(pairs, kVectorSize<Act>),
  };
  const int64_t tiles = params.tokens * params.head_groups.value() * params.pair_vectors.value();
  const auto kernel = args.is_neox ? rope_by_head_group<Act, true> : rope_by_head_group<Act, false>;
  return launch(kernel, thread_per_item(tiles, kThreads), stream, params);
}

}  // namespace

Status rope(const RopeArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.q.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
