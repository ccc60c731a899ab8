#include "tightlane/kernels/silu_and_mul.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const SiluAndMulArgs args = {
      .x = in.tensor("x"),
      .out = in.tensor("out"),
  };
  return in.invoke(silu_and_mul, args);
}

const bool kDeclared = declare<run>("silu_and_mul", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
