#include "tightlane/kernels/gated_delta_verify.h"

#include "gated_delta.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GatedDeltaVerifyArgs args = {
      .step = gated_delta_step_args(in),
      .activation = in.optional_enum<Activation>("activation", {"none", "silu"}),
      .query_start_loc = in.tensor("query_start_loc"),
      .snapshots = in.optional_tensor("snapshots"),
      .rows = in.optional_tensor("rows"),
      .ring_k = in.optional_tensor("ring_k"),
      .ring_v = in.optional_tensor("ring_v"),
      .ring_g = in.optional_tensor("ring_g"),
      .ring_beta = in.optional_tensor("ring_beta"),
      .norm_gate = in.optional_tensor("norm_gate"),
      .norm_weight = in.optional_tensor("norm_weight"),
      .norm_eps = in.optional_real("norm_eps"),
  };
  return in.invoke(gated_delta_verify, args);
}

const bool kDeclared = declare<run>("gated_delta_verify", TIGHTLANE_DECLARATION(R"(
    "conventions": {"query_padding": "any"},
    "arguments": [)" TIGHTLANE_GATED_DELTA_ARGUMENTS R"(,
    "activation", "query_start_loc", "snapshots", "rows", "ring_k", "ring_v", "ring_g",
    "ring_beta", "norm_gate", "norm_weight", "norm_eps"])"));

}  // namespace
}  // namespace tightlane::kernels
