#pragma once

#include <optional>

#include "tightlane/kernels/gated_delta.h"

namespace tightlane::kernels {

struct GatedDeltaDecodeArgs {
  GatedDeltaStepArgs step;  // N = B: row i belongs to request i

  // All four or none: the steps that a slot's state does not hold yet.
  std::optional<Tensor> ring_d;     // act or f32 [S, HV, L, V]
  std::optional<Tensor> ring_k;     // act or f32 [S, H, L, K]; normalised
  std::optional<Tensor> ring_g;     // f32; GDN [S, HV, L], KDA [S, HV, L, K]; the gate
  std::optional<Tensor> write_pos;  // i32 [S], below L: how many entries are pending

  std::optional<Tensor> force_flush;  // i32 [B]; needs the ring
};

// Runs one step for each request, and stores the state. With the ring it first replays the pending
// entries, and stores the state only if L - 1 were pending or force_flush is not 0; write_pos then
// becomes 0. Otherwise the step joins the ring. K may be at most 2048.
Status gated_delta_decode(const GatedDeltaDecodeArgs& args, Stream stream);

}  // namespace tightlane::kernels
