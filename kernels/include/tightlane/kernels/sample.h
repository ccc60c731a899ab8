#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct SampleArgs {
  Tensor probs;                 // f32 [B, V]; a row sums to 1
  std::optional<Tensor> top_k;  // i32 [B]: at least 1, or -1 for all
  std::optional<Tensor> top_p;  // f32 [B], in (0, 1]
  std::optional<Tensor> min_p;  // f32 [B], in [0, 1]
  // Exactly one of these two. With rng_state, row b takes its uniform from Philox4x32-10, keyed by
  // the seed, at counter (offset, b). The caller changes the offset between calls.
  std::optional<Tensor> uniforms;        // f32 [B], in [0, 1)
  std::optional<Tensor> rng_state;       // i64 [2]: seed, offset
  Tensor out;                            // i32 [B]
  std::optional<Tensor> filtered_probs;  // f32 [B, V]
};

// Keeps the tokens that pass all three filters, each judged on the whole row, and draws the lowest
// whose running share of the kept mass passes the uniform. Equal probabilities stay or go together.
// Any row gives a token in [0, V).
Status sample(const SampleArgs& args, Stream stream);

}  // namespace tightlane::kernels
