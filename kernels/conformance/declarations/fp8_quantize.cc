#include "tightlane/kernels/fp8_quantize.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const Fp8QuantizeArgs args = {
      .x = in.tensor("x"),
      .scale = in.optional_tensor("scale"),
      .fp8_format = in.fp8_format("fp8_format"),
      .out = in.tensor("out"),
  };
  return in.invoke(fp8_quantize, args);
}

const bool kDeclared = declare<run>("fp8_quantize", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "scale", "fp8_format", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
