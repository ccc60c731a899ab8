#include "tightlane/kernels/grouped_conv.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GroupedConvArgs args = {
      .x = in.tensor("x"),
      .base = in.tensor("base"),
      .delta = in.tensor("delta"),
      .block_size = in.integer("block_size"),
      .out = in.tensor("out"),
  };
  return in.invoke(grouped_conv, args);
}

const bool kDeclared = declare<run>("grouped_conv", TIGHTLANE_DECLARATION(R"(
    "arguments": ["x", "base", "delta", "block_size", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
