#include "tightlane/kernels/paged_attention.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

PagedAttentionArgs bind(Arguments& in) {
  return {
      .q = in.tensor("q"),
      .k_cache = in.tensor("k_cache"),
      .v_cache = in.tensor("v_cache"),
      .block_table = in.tensor("block_table"),
      .seq_lens = in.tensor("seq_lens"),
      .query_start_loc = in.tensor("query_start_loc"),
      .sm_scale = in.real("sm_scale"),
      .logit_cap = in.optional_real("logit_cap").value_or(0.0f),
      .q_scale = in.optional_real("q_scale").value_or(1.0f),
      .k_scale = in.optional_real("k_scale").value_or(1.0f),
      .v_scale = in.optional_real("v_scale").value_or(1.0f),
      .causal = !in.has("causal") || in.boolean("causal"),
      .window_left = in.has("window_left") ? in.integer("window_left") : -1,
      .sinks = in.optional_tensor("sinks"),
      .out = in.tensor("out"),
      .lse = in.optional_tensor("lse"),
  };
}

const bool kDeclared = declare_with_workspace<bind, paged_attention>(
    "paged_attention", TIGHTLANE_DECLARATION_ROUNDING_TO_ACT(R"(
    "conventions": {"query_padding": "any", "window_pages": "freed"},
    "arguments": ["q", "k_cache", "v_cache", "block_table", "seq_lens", "query_start_loc",
                  "sm_scale", "logit_cap", "q_scale", "k_scale", "v_scale", "causal", "window_left",
                  "sinks", "out", "lse", "workspace"])"));

}  // namespace
}  // namespace tightlane::kernels
