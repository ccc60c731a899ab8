#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

enum class ScoringFunc : uint8_t { kSoftmax, kSigmoid };

struct MoeTopkArgs {
  Tensor logits;                          // act [T, E]
  std::optional<Tensor> correction_bias;  // f32 [E], finite
  ScoringFunc scoring_func = ScoringFunc::kSoftmax;
  bool renormalize = false;
  std::optional<int64_t> num_token_non_padded;  // Later rows get id -1 and weight 0.
  Tensor topk_weights;                          // f32 [T, K]
  Tensor topk_ids;                              // i32 [T, K]
};

// Lists the K experts with the largest score plus bias, largest first and the lower index first on
// a tie. The weights are the scores without the bias. A score that would be NaN is 0, so a live
// token's ids are distinct and below E whatever its logits are.
Status moe_topk(const MoeTopkArgs& args, Stream stream);

}  // namespace tightlane::kernels
