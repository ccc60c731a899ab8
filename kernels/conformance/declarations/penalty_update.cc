#include "tightlane/kernels/penalty_update.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const PenaltyUpdateArgs args = {
      .accepted_tokens = in.tensor("accepted_tokens"),
      .accept_lens = in.tensor("accept_lens"),
      .slots = in.tensor("slots"),
      .token_counts = in.tensor("token_counts"),
      .num_generated = in.tensor("num_generated"),
  };
  return in.invoke(penalty_update, args);
}

const bool kDeclared = declare<run>("penalty_update", TIGHTLANE_DECLARATION(R"(
    "arguments": ["accepted_tokens", "accept_lens", "slots", "token_counts", "num_generated"])"));

}  // namespace
}  // namespace tightlane::kernels
