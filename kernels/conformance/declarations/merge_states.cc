#include "tightlane/kernels/merge_states.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const MergeStatesArgs args = {
      .part_out = in.tensor("part_out"),
      .part_lse = in.tensor("part_lse"),
      .out = in.tensor("out"),
      .lse = in.optional_tensor("lse"),
  };
  return in.invoke(merge_states, args);
}

const bool kDeclared = declare<run>("merge_states", TIGHTLANE_DECLARATION(R"(
    "arguments": ["part_out", "part_lse", "out", "lse"])"));

}  // namespace
}  // namespace tightlane::kernels
