#include "tightlane/kernels/causal_conv1d_prefill.h"

#include "causal_conv.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"

namespace tightlane::kernels {
namespace {

using namespace causal_conv;

constexpr int kRowsPerTile = 16;
constexpr int kRowsPerPass = 4;

template <class Act>
struct Params {
  Rows<const Act, 1> x;
  FilterParams<Act> filter;
  const int32_t* query_start_loc;
  const int32_t* slots;
  const uint8_t* has_initial_state;
  Rows<Act, 2> conv_state;
  Rows<Act, 1> out;
  int64_t requests;
  int64_t rows;
  int64_t tiles;
  int64_t channels;
  Divisor row_vectors;
};

// The rows of one request, or those past the last.
struct Segment {
  int64_t first;
  int64_t end;
  bool live;
};

// By bisection, so that a run of empty requests costs no thread more than any other batch does.
template <class Act>
TIGHTLANE_DEVICE Segment segment_of_row(const Params<Act>& params, int64_t row) {
  int64_t request = 0;
  for (int64_t last = params.requests; request < last;) {
    const int64_t middle = (request + last + 1) / 2;
    if (params.query_start_loc[middle] <= row) {
      request = middle;
    } else {
      last = middle - 1;
    }
  }
  const int64_t first = params.query_start_loc[request];
  if (request == params.requests) return {first, params.rows, false};
  return {first, params.query_start_loc[request + 1], params.slots[request] >= 0};
}

// kCount rows of x from `first` on. Those outside x are zero.
template <int kCount, class Act>
TIGHTLANE_DEVICE Columns<Act, kCount> load_rows(const Params<Act>& params, Channels channels,
                                                int64_t first) {
  return load_strided<kVectorSize<Act>, kCount>(
      params.x.row(first) + channels.first, params.x.stride(0),
      [&](int i) { return first + i >= 0 && first + i < params.rows ? channels.count : 0; });
}

// All that touches a request's state: its new value, and the first kWidth - 1 rows of output.
template <int kWidth, class Act>
TIGHTLANE_DEVICE void run_head(const Params<Act>& params, Channels channels, int64_t request) {
  constexpr int kHistory = kWidth - 1;
  const int64_t slot = params.slots[request];
  const int64_t first = params.query_start_loc[request];
  const int64_t end = params.query_start_loc[request + 1];
  if (slot < 0 || first == end) return;

  const Filter<Act, kWidth> filter(params.filter, channels);
  const auto opening = load_rows<kHistory>(params, channels, first);
  const auto closing = load_rows<kHistory>(params, channels, end - kHistory);
  Columns<Act, kHistory> history = {};
  if (params.has_initial_state != nullptr && params.has_initial_state[request] != 0) {
    history = load_columns<Act, kHistory>(params.conv_state, channels, slot);
  }

  Columns<Act, kHistory> state = history;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kHistory; ++i) {
    if (end - kHistory + i >= first) slide<Act>(state, closing[i]);
  }
  store_columns(params.conv_state, state, channels, slot);

  const int head_rows = count_before(end, first, kHistory);
  TIGHTLANE_UNROLL
  for (int i = 0; i < kHistory; ++i) {
    if (i >= head_rows) break;
    store(params.out.row(first + i) + channels.first, filter.apply(history, opening[i]),
          channels.count);
    slide<Act>(history, opening[i]);
  }
}

// The tile's pad rows, and those of its live rows whose whole window lies in x.
template <int kWidth, class Act>
TIGHTLANE_DEVICE void run_tile(const Params<Act>& params, Channels channels, int64_t tile) {
  constexpr int kHistory = kWidth - 1;
  const int64_t first = tile * kRowsPerTile;
  const int64_t end = least(first + kRowsPerTile, params.rows);
  auto history = load_rows<kHistory>(params, channels, first - kHistory);
  auto next = load_rows<kRowsPerPass>(params, channels, first);
  const Filter<Act, kWidth> filter(params.filter, channels);

  Segment segment = {};
  for (int64_t pass = first; pass < end; pass += kRowsPerPass) {
    const auto tokens = next;
    if (pass + kRowsPerPass < end) {
      next = load_rows<kRowsPerPass>(params, channels, pass + kRowsPerPass);
    }
    TIGHTLANE_UNROLL
    for (int i = 0; i < kRowsPerPass; ++i) {
      const int64_t row = pass + i;
      if (row >= end) return;
      if (row >= segment.end) segment = segment_of_row(params, row);
      Act* target = params.out.row(row) + channels.first;
      if (!segment.live) {
        store(target, Token<Act>{}, channels.count);
      } else if (row - segment.first >= kHistory) {
        store(target, filter.apply(history, tokens[i]), channels.count);
      }
      slide<Act>(history, tokens[i]);
    }
  }
}

// Split:     a thread takes one vector of channels, in either one request's head or one tile of
//            kRowsPerTile packed rows. Tiles ignore where requests begin.
// Invariant: only a head's thread reads or writes its slot, and each output row has one writer. A
//            neighbour's rows may be loaded, but enter no sum.
// Reason:    the work follows the token count, however skewed the batch, and the host needs no
//            length. The old state cannot be overwritten while another block still needs it.
template <class Act, int kWidth>
__global__ void __launch_bounds__(kThreads) conv_by_head_and_tile(const Params<Act> params) {
  const auto [item, vector] = params.row_vectors.divide(thread_in_grid());
  const Channels channels = channels_of_vector<Act>(vector, params.channels);
  if (item < params.requests) {
    run_head<kWidth>(params, channels, item);
  } else if (item - params.requests < params.tiles) {
    run_tile<kWidth>(params, channels, item - params.requests);
  }
}

Status validate(const CausalConv1dPrefillArgs& args) {
  Validator check;
  Axis rows{"N"}, channels{"D"}, history{"W-1"}, requests{"B"};
  check.tensor("x", args.x, kActTypes, {&rows, &channels});
  check_filter(check, args, channels, history);
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.fixed_length("query_start_loc", args.query_start_loc, DType::kInt32, requests.size + 1);
  check.tensor("has_initial_state", args.has_initial_state, DType::kBool, {&requests});
  check.tensor("out", args.out, DTypes(args.x.dtype, "x"), {&rows, &channels});
  check.require(args.out.data != args.x.data || args.x.element_count() == 0,
                "out is x; this kernel cannot run in place");
  return check.status();
}

template <class Act, int kWidth>
Status launch_for(const CausalConv1dPrefillArgs& args, Stream stream) {
  const Params<Act> params = {
      .x = args.x,
      .filter = FilterParams<Act>::of(args),
      .query_start_loc = args.query_start_loc.as<const int32_t>(),
      .slots = args.slots.as<const int32_t>(),
      .has_initial_state = data_or_null<const uint8_t>(args.has_initial_state),
      .conv_state = args.conv_state,
      .out = args.out,
      .requests = args.slots.shape[0],
      .rows = args.x.shape[0],
      .tiles = ceil_div(args.x.shape[0], kRowsPerTile),
      .channels = args.x.shape[1],
      .row_vectors = ceil_div(args.x.shape[1], kVectorSize<Act>),
  };
  const int64_t threads = (params.requests + params.tiles) * params.row_vectors.value();
  return launch(conv_by_head_and_tile<Act, kWidth>, thread_per_item(threads, kThreads), stream,
                params);
}

}  // namespace

Status causal_conv1d_prefill(const CausalConv1dPrefillArgs& args, Stream stream) {
  const Status status = validate(args);
  if (!status.ok() || args.x.element_count() == 0) return status;
  return with_filter_type(args.weight, [&](auto act, auto width) {
    return launch_for<decltype(act), decltype(width)::value>(args, stream);
  });
}

}  // namespace tightlane::kernels
