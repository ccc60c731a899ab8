#include "tightlane/kernels/group_fp8_quantize.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GroupFp8QuantizeArgs args = {
      .x = in.tensor("x"),
      .group_size = in.integer("group_size"),
      .eps = in.optional_real("eps").value_or(GroupFp8QuantizeArgs().eps),
      .scale_ue8m0 = in.has("scale_ue8m0") && in.boolean("scale_ue8m0"),
      .out = in.tensor("out"),
      .scales = in.tensor("scales"),
  };
  return in.invoke(group_fp8_quantize, args);
}

const bool kDeclared = declare<run>("group_fp8_quantize", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "group_size", "eps", "scale_ue8m0", "out", "scales"])"));

}  // namespace
}  // namespace tightlane::kernels
