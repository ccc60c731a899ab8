#include "tightlane/kernels/grouped_conv.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 128;
constexpr int kRowsPerThread = 4;
constexpr int kTapsPerPass = 2;

template <class Act>
struct Params {
  Rows<const Act, 1> x;
  Rows<const Act, 1> base;
  Rows<const Act, 2> delta;
  Rows<Act, 1> out;
  int64_t rows;
  Divisor block_size;
  int64_t taps;
  int64_t group_size;
  Divisor group_vectors;
  Divisor row_vectors;
};

// The elements that one thread computes.
struct Tile {
  int64_t first_row;
  int rows;
  int64_t group;
  int64_t first_channel;
  int channels;
  int64_t first_position;  // Of first_row in its request.
};

template <class Act>
TIGHTLANE_DEVICE Tile tile_of_thread(const Params<Act>& params) {
  const auto [row_group, vector] = params.row_vectors.divide(thread_in_grid());
  const auto [group, in_group] = params.group_vectors.divide(vector);
  const int64_t first_row = row_group * kRowsPerThread;
  return {
      .first_row = first_row,
      .rows = count_before(params.rows, first_row, kRowsPerThread),
      .group = group,
      .first_channel = group * params.group_size + in_group * kVectorSize<Act>,
      .channels = count_before(params.group_size, in_group * kVectorSize<Act>, kVectorSize<Act>),
      .first_position = params.block_size.divide(first_row).remainder,
  };
}

template <class Act>
using Sums = Array<Floats<kVectorSize<Act>>, kRowsPerThread>;

// Adds kTapsPerPass taps. All loads come first, so that they are in flight together.
template <class Act>
TIGHTLANE_DEVICE void add_taps(Sums<Act>& sums, const Params<Act>& params, const Tile& tile,
                               int64_t first_tap) {
  constexpr int kSize = kVectorSize<Act>;
  constexpr int kHistory = kTapsPerPass - 1;
  const int taps = count_before(params.taps, first_tap, kTapsPerPass);

  const int64_t window_start = tile.first_row - first_tap - kHistory;
  const auto window = load_strided<kSize, kHistory + kRowsPerThread>(
      params.x.row(window_start) + tile.first_channel, params.x.stride(0),
      [&](int i) { return window_start + i >= 0 && i < kHistory + tile.rows ? tile.channels : 0; });
  const auto base =
      load_strided<kSize, kTapsPerPass>(params.base.row(first_tap) + tile.first_channel,
                                        params.base.stride(0), Rectangle{taps, tile.channels});
  const Act* first_delta = params.delta.row(tile.first_row, first_tap) + tile.group;
  Act delta[kRowsPerThread][kTapsPerPass] = {};
  TIGHTLANE_UNROLL
  for (int row = 0; row < kRowsPerThread; ++row) {
    TIGHTLANE_UNROLL
    for (int tap = 0; tap < kTapsPerPass; ++tap) {
      if (row < tile.rows && tap < taps)
        delta[row][tap] = first_delta[params.delta.strides.offset(row, tap)];
    }
  }

  int64_t position = tile.first_position;
  TIGHTLANE_UNROLL
  for (int row = 0; row < kRowsPerThread; ++row) {
    TIGHTLANE_UNROLL
    for (int tap = 0; tap < kTapsPerPass; ++tap) {
      if (tap >= taps) break;
      if (first_tap + tap > position) continue;
      const Floats<kSize> x = to_floats(window[kHistory + row - tap]);
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const float weight = to_float(base[tap][i]) + to_float(delta[row][tap]);
        sums[row][i] = gpu::fma(weight, x[i], sums[row][i]);
      }
    }
    if (++position == params.block_size.value()) position = 0;
  }
}

// Split:     a thread takes one vector of channels, all of one group, in kRowsPerThread rows.
// Invariant: a tap that would leave its row's request is skipped, never multiplied by zero, and the
//            others are summed in tap order.
// Reason:    zero times a neighbour's NaN is NaN. Rows in one thread share their loads of x, and
//            channels in one group share delta.
template <class Act, bool kOnePass>
__global__ void __launch_bounds__(kThreads) grouped_conv_by_tile(const Params<Act> params) {
  const Tile tile = tile_of_thread(params);
  if (tile.rows == 0) return;

  Sums<Act> sums = {};
  // Without the loop no sum is live during the loads, which leaves registers for more waves.
  const int64_t taps = kOnePass ? kTapsPerPass : params.taps;
  for (int64_t tap = 0; tap < taps; tap += kTapsPerPass) add_taps(sums, params, tile, tap);
  store_strided(params.out.row(tile.first_row) + tile.first_channel, params.out.stride(0), sums,
                Rectangle{tile.rows, tile.channels});
}

Status validate(const GroupedConvArgs& args) {
  Validator check;
  Axis rows{"N"}, channels{"C"}, taps{"A"}, groups{"G"};
  const DTypes act(args.x.dtype, "x");
  check.tensor("x", args.x, kActTypes, {&rows, &channels});
  check.tensor("base", args.base, act, {&taps, &channels});
  check.tensor("delta", args.delta, act, {&rows, &taps, &groups});
  check.tensor("out", args.out, act, {&rows, &channels});
  check.require(args.block_size >= 1, "block_size is %ld; expected at least 1", args.block_size);
  check.at_least_one(taps);
  check.at_least_one(groups);
  if (!check.ok()) return check.status();
  check.require(channels.size % groups.size == 0,
                "x has C = %ld channels, not a multiple of the G = %ld groups of delta",
                channels.size, groups.size);
  check.require(rows.size % args.block_size == 0,
                "x has N = %ld rows, not a multiple of block_size = %ld", rows.size,
                args.block_size);
  return check.status();
}

template <class Act>
Status launch_for(const GroupedConvArgs& args, Stream stream) {
  const int64_t groups = args.delta.shape[2];
  const int64_t group_size = args.x.shape[1] / groups;
  const int64_t group_vectors = ceil_div(group_size, kVectorSize<Act>);
  const Params<Act> params = {
      .x = args.x,
      .base = args.base,
      .delta = args.delta,
      .out = args.out,
      .rows = args.x.shape[0],
      .block_size = args.block_size,
      .taps = least(args.base.shape[0], args.block_size),
      .group_size = group_size,
      .group_vectors = group_vectors,
      .row_vectors = groups * group_vectors,
  };
  const int64_t tiles = ceil_div(params.rows, kRowsPerThread) * params.row_vectors.value();
  const auto kernel = params.taps <= kTapsPerPass ? grouped_conv_by_tile<Act, true>
                                                  : grouped_conv_by_tile<Act, false>;
  return launch(kernel, thread_per_item(tiles, kThreads), stream, params);
}

}  // namespace

Status grouped_conv(const GroupedConvArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.x.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
