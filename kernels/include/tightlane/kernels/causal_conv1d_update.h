#pragma once

#include <optional>

#include "tightlane/kernels/activation.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct CausalConv1dUpdateArgs {
  Tensor x;                    // act [B, T, D]; T is at least 1
  Tensor weight;               // act [D, W]; W is 2, 3 or 4
  std::optional<Tensor> bias;  // act [D]
  Tensor slots;                // i32 [B]; negative means padding
  std::optional<Tensor> rows;  // i32 [B], into windows; absent means rows[i] = i
  Activation activation = Activation::kNone;
  Tensor conv_state;              // act [S, D, W-1], oldest column first
  std::optional<Tensor> windows;  // act [R, Tmax, D, W-1]; Tmax is at least T
  Tensor out;                     // act [B, T, D]; may be x itself
};

// With e a request's conv_state followed by its T rows of x:
//   out[t,c] = activation(bias[c] + sum over j of weight[c,j] * e[t+j])
//   windows[t,c,j] = e[t+1+j];   conv_state[c,j] = e[T+j]
// A padded request's rows of `out` become zero.
Status causal_conv1d_update(const CausalConv1dUpdateArgs& args, Stream stream);

}  // namespace tightlane::kernels
