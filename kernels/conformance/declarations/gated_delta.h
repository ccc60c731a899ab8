// The arguments that the gated delta ops share.
#pragma once

#include "binding.h"
#include "tightlane/kernels/gated_delta.h"

// Their names, as elements of a JSON array.
#define TIGHTLANE_GATED_DELTA_ARGUMENTS                                \
  R"("q", "k", "v", "g", "beta", "A_log", "dt_bias", "lower_bound", )" \
  R"("scale", "qk_l2norm", "slots", "state", "out")"

namespace tightlane::kernels {

inline GatedDeltaStepArgs gated_delta_step_args(Arguments& in) {
  return {
      .q = in.tensor("q"),
      .k = in.tensor("k"),
      .v = in.tensor("v"),
      .g = in.tensor("g"),
      .beta = in.tensor("beta"),
      .a_log = in.optional_tensor("A_log"),
      .dt_bias = in.optional_tensor("dt_bias"),
      .lower_bound = in.optional_real("lower_bound"),
      .scale = in.real("scale"),
      .qk_l2norm = in.boolean("qk_l2norm"),
      .slots = in.tensor("slots"),
      .state = in.tensor("state"),
      .out = in.tensor("out"),
  };
}

}  // namespace tightlane::kernels
