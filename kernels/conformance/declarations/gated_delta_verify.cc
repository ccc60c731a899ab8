#include "tightlane/kernels/gated_delta_verify.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GatedDeltaVerifyArgs args = {
      .q = in.tensor("q"),
      .k = in.tensor("k"),
      .v = in.tensor("v"),
      .g = in.tensor("g"),
      .beta = in.tensor("beta"),
      .a_log = in.optional_tensor("A_log"),
      .dt_bias = in.optional_tensor("dt_bias"),
      .lower_bound = in.optional_real("lower_bound"),
      .scale = in.real("scale"),
      .qk_l2norm = in.boolean("qk_l2norm"),
      .activation = in.optional_enum<Activation>("activation", {"none", "silu"}),
      .query_start_loc = in.tensor("query_start_loc"),
      .slots = in.tensor("slots"),
      .state = in.tensor("state"),
      .snapshots = in.optional_tensor("snapshots"),
      .rows = in.optional_tensor("rows"),
      .out = in.tensor("out"),
  };
  return in.invoke(gated_delta_verify, args);
}

const bool kDeclared = declare<run>("gated_delta_verify", TIGHTLANE_DECLARATION(R"(
    "conventions": {"query_padding": "any"},
    "arguments": ["q", "k", "v", "g", "beta", "A_log", "dt_bias", "lower_bound", "scale",
                  "qk_l2norm", "activation", "query_start_loc", "slots", "state", "snapshots",
                  "rows", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
