#include "tightlane/kernels/mla_decode.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

MlaDecodeArgs bind(Arguments& in) {
  return {
      .q = in.tensor("q"),
      .kv_cache = in.tensor("kv_cache"),
      .qo_indptr = in.tensor("qo_indptr"),
      .max_seqlen_q = in.integer("max_seqlen_q"),
      .block_table = in.tensor("block_table"),
      .seq_lens = in.tensor("seq_lens"),
      .sm_scale = in.real("sm_scale"),
      .q_scale = in.optional_real("q_scale").value_or(1.0f),
      .kv_scale = in.optional_real("kv_scale").value_or(1.0f),
      .causal = !in.has("causal") || in.boolean("causal"),
      .out = in.tensor("out"),
      .lse = in.optional_tensor("lse"),
  };
}

const bool kDeclared =
    declare_with_workspace<bind, mla_decode>("mla_decode", TIGHTLANE_DECLARATION_ROUNDING_TO_ACT(R"(
    "conventions": {"query_padding": "any"},
    "arguments": ["q", "kv_cache", "qo_indptr", "max_seqlen_q", "block_table", "seq_lens",
                  "sm_scale", "q_scale", "kv_scale", "causal", "out", "lse", "workspace"])"));

}  // namespace
}  // namespace tightlane::kernels
