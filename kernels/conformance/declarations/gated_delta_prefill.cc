#include "tightlane/kernels/gated_delta_prefill.h"

#include "gated_delta.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GatedDeltaPrefillArgs args = {
      .step = gated_delta_step_args(in),
      .query_start_loc = in.tensor("query_start_loc"),
      .has_initial_state = in.optional_tensor("has_initial_state"),
  };
  return in.invoke(gated_delta_prefill, args);
}

const bool kDeclared = declare<run>("gated_delta_prefill", TIGHTLANE_DECLARATION(R"(
    "conventions": {"query_padding": "any"},
    "arguments": [)" TIGHTLANE_GATED_DELTA_ARGUMENTS R"(,
    "query_start_loc", "has_initial_state"])"));

}  // namespace
}  // namespace tightlane::kernels
