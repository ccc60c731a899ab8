#pragma once

#include <optional>

#include "tightlane/kernels/activation.h"
#include "tightlane/kernels/gated_delta.h"

namespace tightlane::kernels {

struct GatedDeltaVerifyArgs {
  GatedDeltaStepArgs step;                    // its state is only read
  Activation activation = Activation::kNone;  // applied to q, k and v first
  Tensor query_start_loc;                     // i32 [B+1]

  // The snapshot arm: the state after each token.
  std::optional<Tensor> snapshots;  // as state [R, Tmax, HV, V, K]
  std::optional<Tensor> rows;       // i32 [B], into snapshots; absent means rows[i] = i

  // Or the ring arm, all four: what a commit needs to run each token again, from position 0.
  std::optional<Tensor> ring_k;     // act [S, H, L, K]; activated, but not normalised
  std::optional<Tensor> ring_v;     // act [S, HV, L, V]; activated
  std::optional<Tensor> ring_g;     // f32; GDN [S, HV, L], KDA [S, HV, L, K]; the gate
  std::optional<Tensor> ring_beta;  // f32 [S, HV, L]; after its sigmoid

  // All three or none: out = o / sqrt(mean(o^2) + norm_eps) norm_weight sigmoid(norm_gate).
  std::optional<Tensor> norm_gate;    // act [N, HV, V]
  std::optional<Tensor> norm_weight;  // f32 [V]
  std::optional<float> norm_eps;      // above 0
};

// Runs the step over each request's tokens in order, from state[slot]. K may be at most 2048, and
// with the norm V at most 1024.
Status gated_delta_verify(const GatedDeltaVerifyArgs& args, Stream stream);

}  // namespace tightlane::kernels
