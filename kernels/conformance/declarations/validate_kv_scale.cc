#include "tightlane/kernels/validate_kv_scale.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const ValidateKvScaleArgs args = {
      .k_scale = in.optional_tensor("k_scale"),
      .v_scale = in.optional_tensor("v_scale"),
      .fp8_format = in.fp8_format("fp8_format"),
      .out = in.tensor("out"),
  };
  return in.invoke(validate_kv_scale, args);
}

const bool kDeclared = declare<run>("validate_kv_scale", TIGHTLANE_DECLARATION(R"(
    "arguments": ["k_scale", "v_scale", "fp8_format", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
