#include "tightlane/kernels/logits_to_probs.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const LogitsToProbsArgs args = {
      .logits = in.tensor("logits"),
      .temperature = in.tensor("temperature"),
      .logit_bias = in.optional_tensor("logit_bias"),
      .token_counts = in.optional_tensor("token_counts"),
      .prompt_mask = in.optional_tensor("prompt_mask"),
      .repetition_penalty = in.optional_tensor("repetition_penalty"),
      .frequency_penalty = in.optional_tensor("frequency_penalty"),
      .presence_penalty = in.optional_tensor("presence_penalty"),
      .stop_token_ids = in.optional_tensor("stop_token_ids"),
      .num_generated = in.optional_tensor("num_generated"),
      .min_new_tokens = in.optional_tensor("min_new_tokens"),
      .probs = in.tensor("probs"),
  };
  return in.invoke(logits_to_probs, args);
}

const bool kDeclared = declare<run>("logits_to_probs", TIGHTLANE_DECLARATION(R"(
    "arguments": ["logits", "temperature", "logit_bias", "token_counts", "prompt_mask",
                  "repetition_penalty", "frequency_penalty", "presence_penalty",
                  "stop_token_ids", "num_generated", "min_new_tokens", "probs"])"));

}  // namespace
}  // namespace tightlane::kernels
