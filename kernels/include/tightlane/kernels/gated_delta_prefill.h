#pragma once

#include <optional>

#include "tightlane/kernels/gated_delta.h"

namespace tightlane::kernels {

struct GatedDeltaPrefillArgs {
  GatedDeltaStepArgs step;
  Tensor query_start_loc;                   // i32 [B+1]
  std::optional<Tensor> has_initial_state;  // bool [B]; absent means all false
};

// Runs the step over each request's tokens, from state[slot] or from zero, and stores the final
// state. A request with no tokens stores nothing. K may be at most 1024.
Status gated_delta_prefill(const GatedDeltaPrefillArgs& args, Stream stream);

}  // namespace tightlane::kernels
