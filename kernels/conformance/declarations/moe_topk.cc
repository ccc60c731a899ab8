#include "tightlane/kernels/moe_topk.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const MoeTopkArgs args = {
      .logits = in.tensor("logits"),
      .correction_bias = in.optional_tensor("correction_bias"),
      .scoring_func = in.optional_enum<ScoringFunc>("scoring_func", {"softmax", "sigmoid"}),
      .renormalize = in.has("renormalize") && in.boolean("renormalize"),
      .num_token_non_padded = in.has("num_token_non_padded")
                                  ? std::optional(in.integer("num_token_non_padded"))
                                  : std::nullopt,
      .topk_weights = in.tensor("topk_weights"),
      .topk_ids = in.tensor("topk_ids"),
  };
  return in.invoke(moe_topk, args);
}

const bool kDeclared = declare<run>("moe_topk", TIGHTLANE_DECLARATION(R"(
    "arguments": ["logits", "correction_bias", "scoring_func", "renormalize",
                  "num_token_non_padded", "topk_weights", "topk_ids"])"));

}  // namespace
}  // namespace tightlane::kernels
