#include "tightlane/kernels/causal_conv1d_update.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const CausalConv1dUpdateArgs args = {
      .x = in.tensor("x"),
      .weight = in.tensor("weight"),
      .bias = in.optional_tensor("bias"),
      .slots = in.tensor("slots"),
      .rows = in.optional_tensor("rows"),
      .activation = in.optional_enum<Activation>("activation", {"none", "silu"}),
      .conv_state = in.tensor("conv_state"),
      .windows = in.optional_tensor("windows"),
      .out = in.tensor("out"),
  };
  return in.invoke(causal_conv1d_update, args);
}

const bool kDeclared = declare<run>("causal_conv1d_update", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "weight", "bias", "slots", "rows", "activation", "conv_state", "windows",
                  "out"])"));

}  // namespace
}  // namespace tightlane::kernels
