#pragma once

#include <optional>

#include "tightlane/kernels/activation.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct CausalConv1dPrefillArgs {
  Tensor x;                                 // act [N, D]
  Tensor weight;                            // act [D, W]; W is 2, 3 or 4
  std::optional<Tensor> bias;               // act [D]
  Tensor query_start_loc;                   // i32 [B+1]
  Tensor slots;                             // i32 [B]; negative means padding
  std::optional<Tensor> has_initial_state;  // bool [B]; absent means all false
  Activation activation = Activation::kNone;
  Tensor conv_state;  // act [S, D, W-1], oldest column first
  Tensor out;         // act [N, D]; does not overlap x
};

// With e a request's history (its conv_state, or zeros) followed by its T rows of x:
//   out[t,c] = activation(bias[c] + sum over j of weight[c,j] * e[t+j]);   conv_state[c,j] = e[T+j]
// An empty request keeps its state. Rows of `out` that belong to no live request become zero.
Status causal_conv1d_prefill(const CausalConv1dPrefillArgs& args, Stream stream);

}  // namespace tightlane::kernels
