#include "tightlane/kernels/state_commit.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const StateCommitArgs args = {
      .src = in.tensor("src"),
      .slots = in.tensor("slots"),
      .accepted = in.tensor("accepted"),
      .rows = in.optional_tensor("rows"),
      .dst = in.tensor("dst"),
  };
  return in.invoke(state_commit, args);
}

const bool kDeclared = declare<run>("state_commit", TIGHTLANE_DECLARATION(R"(
    "arguments": ["src", "slots", "accepted", "rows", "dst"])"));

}  // namespace
}  // namespace tightlane::kernels
