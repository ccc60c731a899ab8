#include "tightlane/kernels/causal_conv1d_update.h"

#include "causal_conv.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/wave.h"

namespace tightlane::kernels {
namespace {

using namespace causal_conv;

template <class Act>
struct Params {
  Rows<const Act, 2> x;
  FilterParams<Act> filter;
  const int32_t* slots;
  const int32_t* rows;
  Rows<Act, 2> conv_state;
  Rows<Act, 3> windows;
  Rows<Act, 2> out;
  int64_t requests;
  int64_t steps;
  int64_t channels;
  Divisor row_vectors;
};

// Word by word, which keeps both in registers.
template <class Act>
TIGHTLANE_DEVICE Token<Act> either(bool first_wanted, const Token<Act>& first, Token<Act> second) {
  TIGHTLANE_UNROLL
  for (int i = 0; i < kVectorBytes / 4; ++i) {
    if (first_wanted) second.words[i] = first.words[i];
  }
  return second;
}

// Histories are most of what this op writes, and with three vectors a thread each store would fill
// half of a 32-byte sector. So two neighbours trade their middle vectors, and then write their six
// vectors as three adjacent pairs. Every live thread of a launch takes the same branch.
template <class Act, int kColumns, int kAxes, class... Index>
TIGHTLANE_DEVICE void store_history(const Params<Act>& params, const Rows<Act, kAxes>& tensor,
                                    const Columns<Act, kColumns>& history, Channels channels,
                                    Index... outer) {
  constexpr int kSize = kVectorSize<Act>;
  if constexpr (kColumns == 3) {
    constexpr int kPair = 2 * kSize;
    if (tensor.stride(kAxes - 1) == kColumns && params.channels % kPair == 0) {
      const auto own = flatten<Act, kColumns>(history);
      const Token<Act> traded = shuffle(own[1], lane_in_wave() ^ 1);
      const bool is_second = lane_in_wave() % 2 == 1;
      Act* target = tensor.row(outer..., channels.first) - (is_second ? kPair : 0);
      store(target, either<Act>(is_second, traded, own[0]), kSize);
      store(target + kPair, either<Act>(is_second, own[0], own[2]), kSize);
      store(target + kPair + kPair, either<Act>(is_second, own[2], traded), kSize);
      return;
    }
  }
  store_columns(tensor, history, channels, outer...);
}

// Split:     a thread takes one vector of channels of one request, through all its steps.
// Invariant: a thread reads its state, and each token, before anything is written in their place,
//            so out may be x. A padded request touches neither pool.
// Reason:    the window stays in registers, so each value crosses memory once.
template <class Act, int kWidth>
__global__ void __launch_bounds__(kThreads) conv_by_request(const Params<Act> params) {
  const Division place = params.row_vectors.divide(thread_in_grid());
  const int64_t request = place.quotient;
  if (request >= params.requests) return;
  const Channels channels = channels_of_vector<Act>(place.remainder, params.channels);
  const auto load_token = [&](int64_t step) {
    return load<kVectorSize<Act>>(params.x.row(request, step) + channels.first, channels.count);
  };
  const auto store_output = [&](int64_t step, const Token<Act>& output) {
    store(params.out.row(request, step) + channels.first, output, channels.count);
  };

  // None of these loads waits for the slot.
  const int64_t slot = params.slots[request];
  const int64_t row = params.rows != nullptr ? params.rows[request] : request;
  Token<Act> next = load_token(0);
  const Filter<Act, kWidth> filter(params.filter, channels);
  if (slot < 0) {
    for (int64_t step = 0; step < params.steps; ++step) store_output(step, {});
    return;
  }

  auto history = load_columns<Act, kWidth - 1>(params.conv_state, channels, slot);
  for (int64_t step = 0; step < params.steps; ++step) {
    const Token<Act> token = next;
    if (step + 1 < params.steps) next = load_token(step + 1);
    store_output(step, filter.apply(history, token));
    slide<Act>(history, token);
    if (params.windows.data != nullptr) {
      store_history(params, params.windows, history, channels, row, step);
    }
  }
  store_history(params, params.conv_state, history, channels, slot);
}

Status validate(const CausalConv1dUpdateArgs& args) {
  Validator check;
  Axis requests{"B"}, steps{"T"}, channels{"D"}, history{"W-1"}, rows{"R"}, capacity{"Tmax"};
  const DTypes act(args.x.dtype, "x");
  check.tensor("x", args.x, kActTypes, {&requests, &steps, &channels});
  check.at_least_one(steps);
  check_filter(check, args, channels, history);
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.tensor("rows", args.rows, DType::kInt32, {&requests});
  check.tensor("windows", args.windows, act, {&rows, &capacity, &channels, &history});
  check.require(!args.windows || steps.size <= capacity.size,
                "x has T = %ld steps, but windows has room for %ld", steps.size, capacity.size);
  check.tensor("out", args.out, act, {&requests, &steps, &channels});
  return check.status();
}

template <class Act, int kWidth>
Status launch_for(const CausalConv1dUpdateArgs& args, Stream stream) {
  const Params<Act> params = {
      .x = args.x,
      .filter = FilterParams<Act>::of(args),
      .slots = args.slots.as<const int32_t>(),
      .rows = data_or_null<const int32_t>(args.rows),
      .conv_state = args.conv_state,
      .windows = args.windows,
      .out = args.out,
      .requests = args.x.shape[0],
      .steps = args.x.shape[1],
      .channels = args.x.shape[2],
      .row_vectors = ceil_div(args.x.shape[2], kVectorSize<Act>),
  };
  return launch(conv_by_request<Act, kWidth>,
                thread_per_item(params.requests * params.row_vectors.value(), kThreads), stream,
                params);
}

}  // namespace

Status causal_conv1d_update(const CausalConv1dUpdateArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_filter_type(args.weight, [&](auto act, auto width) {
    return launch_for<decltype(act), decltype(width)::value>(args, stream);
  });
}

}  // namespace tightlane::kernels
