#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct LogitsToProbsArgs {
  Tensor logits;                             // act [B, V]
  Tensor temperature;                        // f32 [B]; below 1e-6 means greedy
  std::optional<Tensor> logit_bias;          // f32 [B, V]
  std::optional<Tensor> token_counts;        // i32 [B, V]
  std::optional<Tensor> prompt_mask;         // bool [B, V]
  std::optional<Tensor> repetition_penalty;  // f32 [B]
  std::optional<Tensor> frequency_penalty;   // f32 [B]
  std::optional<Tensor> presence_penalty;    // f32 [B]
  std::optional<Tensor> stop_token_ids;      // i32 [B, M]; negative means padding
  std::optional<Tensor> num_generated;       // i32 [B]; given together with stop_token_ids
  std::optional<Tensor> min_new_tokens;      // i32 [B]; likewise
  Tensor probs;                              // f32 [B, V]; overlaps no input
};

// Applies, in this order: the frequency and presence penalties, the repetition penalty, the bias,
// the stop mask (while num_generated < min_new_tokens), the temperature and a softmax. A greedy row
// is one-hot at its first maximum. V may be at most 2^30.
Status logits_to_probs(const LogitsToProbsArgs& args, Stream stream);

}  // namespace tightlane::kernels
