#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct PenaltyUpdateArgs {
  Tensor accepted_tokens;  // i32 or i64 [B, K]
  Tensor accept_lens;      // i32 [B], each in [0, K]
  Tensor slots;            // i32 [B]: distinct rows of the state; negative for padding
  Tensor token_counts;     // i32 [R, V], updated
  Tensor num_generated;    // i32 [R], updated
};

// Counts the first accept_lens[b] tokens of each request, repeats included, in its row of the
// state.
Status penalty_update(const PenaltyUpdateArgs& args, Stream stream);

}  // namespace tightlane::kernels
