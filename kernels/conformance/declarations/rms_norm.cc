#include "tightlane/kernels/rms_norm.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const RmsNormArgs args = {
      .x = in.tensor("x"),
      .weight = in.tensor("weight"),
      .eps = in.real("eps"),
      .weight_offset = in.optional_real("weight_offset").value_or(0),
      .residual = in.optional_tensor("residual"),
      .out = in.tensor("out"),
  };
  return in.invoke(rms_norm, args);
}

const bool kDeclared = declare<run>("rms_norm", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "weight", "eps", "weight_offset", "residual", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
