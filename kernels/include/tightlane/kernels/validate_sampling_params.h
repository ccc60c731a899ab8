#pragma once

#include <cstdint>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// The first rule that a request breaks. NaN breaks every rule.
enum class SamplingRule : uint8_t {
  kAccepted,
  kTemperature,        // [0, 1e30]
  kTopP,               // [1e-30, 1]
  kTopK,               // -1, or [1, 2^31 - 1]
  kMinP,               // [0, 1]
  kFrequencyPenalty,   // [-2, 2]
  kPresencePenalty,    // [-2, 2]
  kRepetitionPenalty,  // [1e-6, 2]
  kLengths,            // 0 <= min_new_tokens <= max_new_tokens <= 2^31 - 1
  kBiasTokenId,        // [0, vocab_size)
  kBiasValue,          // [-1e30, 1e30]
};

struct ValidateSamplingParamsArgs {
  int64_t vocab_size = 0;
  Tensor temperature;         // f64 [B]
  Tensor top_p;               // f64 [B]
  Tensor top_k;               // i64 [B]
  Tensor min_p;               // f64 [B]
  Tensor frequency_penalty;   // f64 [B]
  Tensor presence_penalty;    // f64 [B]
  Tensor repetition_penalty;  // f64 [B]
  Tensor min_new_tokens;      // i64 [B]
  Tensor max_new_tokens;      // i64 [B]
  Tensor bias_indptr;         // i64 [B+1]
  Tensor bias_token_ids;      // i64 [N]
  Tensor bias_values;         // f64 [N]
  Tensor status;              // i32 [B]: a SamplingRule
};

// Admits the requests whose parameters keep logits_to_probs finite. A bad parameter is a status,
// not a refusal. All tensors are in host memory.
Status validate_sampling_params(const ValidateSamplingParamsArgs& args);

}  // namespace tightlane::kernels
