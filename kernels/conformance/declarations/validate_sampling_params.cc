#include "tightlane/kernels/validate_sampling_params.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const ValidateSamplingParamsArgs args = {
      .vocab_size = in.integer("vocab_size"),
      .temperature = in.tensor("temperature"),
      .top_p = in.tensor("top_p"),
      .top_k = in.tensor("top_k"),
      .min_p = in.tensor("min_p"),
      .frequency_penalty = in.tensor("frequency_penalty"),
      .presence_penalty = in.tensor("presence_penalty"),
      .repetition_penalty = in.tensor("repetition_penalty"),
      .min_new_tokens = in.tensor("min_new_tokens"),
      .max_new_tokens = in.tensor("max_new_tokens"),
      .bias_indptr = in.tensor("bias_indptr"),
      .bias_token_ids = in.tensor("bias_token_ids"),
      .bias_values = in.tensor("bias_values"),
      .status = in.tensor("status"),
  };
  return in.invoke(validate_sampling_params, args);
}

const bool kDeclared = declare<run>("validate_sampling_params", TIGHTLANE_DECLARATION(R"(
    "arguments": ["vocab_size", "temperature", "top_p", "top_k", "min_p", "frequency_penalty",
                  "presence_penalty", "repetition_penalty", "min_new_tokens",
                  "max_new_tokens", "bias_indptr", "bias_token_ids", "bias_values", "status"])"));

}  // namespace
}  // namespace tightlane::kernels
