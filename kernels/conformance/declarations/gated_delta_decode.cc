#include "tightlane/kernels/gated_delta_decode.h"

#include "gated_delta.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const GatedDeltaDecodeArgs args = {
      .step = gated_delta_step_args(in),
      .ring_d = in.optional_tensor("ring_d"),
      .ring_k = in.optional_tensor("ring_k"),
      .ring_g = in.optional_tensor("ring_g"),
      .write_pos = in.optional_tensor("write_pos"),
      .force_flush = in.optional_tensor("force_flush"),
  };
  return in.invoke(gated_delta_decode, args);
}

const bool kDeclared = declare<run>("gated_delta_decode", TIGHTLANE_DECLARATION(R"(
    "arguments": [)" TIGHTLANE_GATED_DELTA_ARGUMENTS R"(,
    "ring_d", "ring_k", "ring_g", "write_pos", "force_flush"])"));

}  // namespace
}  // namespace tightlane::kernels
