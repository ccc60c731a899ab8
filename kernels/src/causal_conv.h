// What causal_conv1d_prefill and causal_conv1d_update share. A thread slides a window along the
// tokens of one vector of channels, so both give the same bits for the same token.
#pragma once

#include <type_traits>

#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"
#include "tightlane/kernels/activation.h"
#include "validator.h"

namespace tightlane::kernels::causal_conv {

using namespace gpu;

inline constexpr int kThreads = 128;

// One token's values in a thread's channels.
template <class Act>
using Token = Vector<Act, kVectorSize<Act>>;

// A [channels, kColumns] block: by column in registers, by channel in memory.
template <class Act, int kColumns>
using Columns = Array<Token<Act>, kColumns>;

struct Channels {
  int64_t first;
  int count;
};

template <class Act>
TIGHTLANE_DEVICE Channels channels_of_vector(int64_t vector, int64_t all_channels) {
  const int64_t first = vector * kVectorSize<Act>;
  return {first, count_before(all_channels, first, kVectorSize<Act>)};
}

// Whether the block is kColumns whole vectors in memory. A tensor's last indexed axis is channels.
template <class Act, int kColumns, class T, int kAxes>
TIGHTLANE_DEVICE bool is_dense(const Rows<T, kAxes>& tensor, Channels channels) {
  return tensor.stride(kAxes - 1) == kColumns && channels.count == kVectorSize<Act>;
}

// The block at tensor[outer..., channels]. Channels past the count are zero.
template <class Act, int kColumns, class T, int kAxes, class... Index>
TIGHTLANE_DEVICE Columns<Act, kColumns> load_columns(const Rows<T, kAxes>& tensor,
                                                     Channels channels, Index... outer) {
  constexpr int kSize = kVectorSize<Act>;
  Columns<Act, kColumns> columns = {};
  if (is_dense<Act, kColumns>(tensor, channels)) {
    const auto flat = load_strided<kSize, kColumns, Act>(tensor.row(outer..., channels.first),
                                                         kSize, Rectangle{kColumns, kSize});
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize * kColumns; ++i) {
      columns[i % kColumns].set(i / kColumns, flat[i / kSize][i % kSize]);
    }
    return columns;
  }
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) {
    if (i >= channels.count) continue;
    const Act* row = tensor.row(outer..., channels.first + i);
    TIGHTLANE_UNROLL
    for (int column = 0; column < kColumns; ++column) columns[column].set(i, row[column]);
  }
  return columns;
}

// A dense block's vectors, in the order of memory.
template <class Act, int kColumns>
TIGHTLANE_DEVICE Columns<Act, kColumns> flatten(const Columns<Act, kColumns>& columns) {
  constexpr int kSize = kVectorSize<Act>;
  Columns<Act, kColumns> flat = {};
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize * kColumns; ++i) {
    flat[i / kSize].set(i % kSize, columns[i % kColumns][i / kColumns]);
  }
  return flat;
}

template <class Act, int kColumns, int kAxes, class... Index>
TIGHTLANE_DEVICE void store_columns(const Rows<Act, kAxes>& tensor,
                                    const Columns<Act, kColumns>& columns, Channels channels,
                                    Index... outer) {
  constexpr int kSize = kVectorSize<Act>;
  if (is_dense<Act, kColumns>(tensor, channels)) {
    const auto flat = flatten<Act, kColumns>(columns);
    Act* target = tensor.row(outer..., channels.first);
    TIGHTLANE_UNROLL
    for (int i = 0; i < kColumns; ++i, target += kSize) store(target, flat[i], kSize);
    return;
  }
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) {
    if (i >= channels.count) continue;
    Act* row = tensor.row(outer..., channels.first + i);
    TIGHTLANE_UNROLL
    for (int column = 0; column < kColumns; ++column) row[column] = columns[column][i];
  }
}

// The oldest column leaves the history, and `token` joins it.
template <class Act, int kColumns>
TIGHTLANE_DEVICE void slide(Columns<Act, kColumns>& history, const Token<Act>& token) {
  TIGHTLANE_UNROLL
  for (int column = 1; column < kColumns; ++column) history[column - 1] = history[column];
  history[kColumns - 1] = token;
}

template <class Act>
struct FilterParams {
  Rows<const Act, 1> weight;
  const Act* bias;
  bool silu;

  template <class Args>
  static FilterParams of(const Args& args) {
    return {args.weight, data_or_null<const Act>(args.bias), args.activation == Activation::kSilu};
  }
};

template <class Act, int kWidth>
class Filter {
 public:
  TIGHTLANE_DEVICE Filter(const FilterParams<Act>& params, Channels channels)
      : weights_(load_columns<Act, kWidth>(params.weight, channels)), silu_(params.silu) {
    if (params.bias != nullptr) bias_ = load<kSize>(params.bias + channels.first, channels.count);
  }

  // The output for `token`. The terms are added to the bias from the oldest on.
  TIGHTLANE_DEVICE Token<Act> apply(const Columns<Act, kWidth - 1>& history,
                                    const Token<Act>& token) const {
    Floats<kSize> sums = to_floats(bias_);
    TIGHTLANE_UNROLL
    for (int tap = 0; tap < kWidth - 1; ++tap) add_tap(sums, weights_[tap], history[tap]);
    add_tap(sums, weights_[kWidth - 1], token);
    if (silu_) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) sums[i] = silu(sums[i]);
    }
    return from_floats<Act>(sums);
  }

 private:
  static constexpr int kSize = kVectorSize<Act>;

  TIGHTLANE_DEVICE static void add_tap(Floats<kSize>& sums, const Token<Act>& weight,
                                       const Token<Act>& token) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) {
      sums[i] = gpu::fma(to_float(weight[i]), to_float(token[i]), sums[i]);
    }
  }

  Columns<Act, kWidth> weights_;
  Token<Act> bias_ = {};
  bool silu_;
};

// Checks weight, bias, activation and conv_state, and sizes `history` as W - 1.
template <class Args>
void check_filter(Validator& check, const Args& args, Axis& channels, Axis& history) {
  Axis width{"W"}, slots{"S"};
  const DTypes act(args.x.dtype, "x");
  check.tensor("weight", args.weight, act, {&channels, &width});
  check.require(width.size >= 2 && width.size <= 4, "weight has W = %ld; expected 2, 3 or 4",
                width.size);
  history = {"W-1", width.size - 1, "weight"};
  check.tensor("bias", args.bias, act, {&channels});
  check.tensor("conv_state", args.conv_state, act, {&slots, &channels, &history});
  check.require(args.activation == Activation::kNone || args.activation == Activation::kSilu,
                "activation is unknown; expected none or silu");
}

// Calls `function` with a value of the weight's element type, and with W as a constant.
template <class Function>
Status with_filter_type(const Tensor& weight, Function function) {
  return with_act_type(weight.dtype, [&](auto act) {
    if (weight.shape[1] == 2) return function(act, std::integral_constant<int, 2>());
    if (weight.shape[1] == 3) return function(act, std::integral_constant<int, 3>());
    return function(act, std::integral_constant<int, 4>());
  });
}

}  // namespace tightlane::kernels::causal_conv
