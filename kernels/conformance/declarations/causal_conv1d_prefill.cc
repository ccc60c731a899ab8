#include "tightlane/kernels/causal_conv1d_prefill.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const CausalConv1dPrefillArgs args = {
      .x = in.tensor("x"),
      .weight = in.tensor("weight"),
      .bias = in.optional_tensor("bias"),
      .query_start_loc = in.tensor("query_start_loc"),
      .slots = in.tensor("slots"),
      .has_initial_state = in.optional_tensor("has_initial_state"),
      .activation = in.optional_enum<Activation>("activation", {"none", "silu"}),
      .conv_state = in.tensor("conv_state"),
      .out = in.tensor("out"),
  };
  return in.invoke(causal_conv1d_prefill, args);
}

const bool kDeclared = declare<run>("causal_conv1d_prefill", TIGHTLANE_DECLARATION(R"(
    "conventions": {"query_padding": "any"},
    "arguments": ["x", "weight", "bias", "query_start_loc", "slots", "has_initial_state",
                  "activation", "conv_state", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
