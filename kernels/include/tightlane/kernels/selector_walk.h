#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct SelectorWalkArgs {
  Tensor scores;                // act [B, S, K, K]: previous choice, then candidate
  Tensor candidate_ids;         // i64 [B, S, K]
  Tensor temperature;           // f32 [B]
  Tensor greedy;                // bool [B]
  Tensor uniforms;              // f32 [B, S], in [0, 1)
  Tensor tokens;                // i64 [B, S]
  std::optional<Tensor> probs;  // f32 [B, S, K]
};

// From choice 0, picks a candidate at each of S positions from the row of the previous choice: the
// first maximum if greedy, otherwise a draw from its softmax. Any scores give a choice below K.
Status selector_walk(const SelectorWalkArgs& args, Stream stream);

}  // namespace tightlane::kernels
