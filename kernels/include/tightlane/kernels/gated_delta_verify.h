#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/activation.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct GatedDeltaVerifyArgs {
  Tensor q;                          // act [N, H, K]
  Tensor k;                          // act [N, H, K]
  Tensor v;                          // act [N, HV, V]; HV is a multiple of H
  Tensor g;                          // act or f32; GDN [N, HV], KDA [N, HV, K]
  Tensor beta;                       // act or f32 [N, HV]
  std::optional<Tensor> a_log;       // A_log, f32 [HV]; absent means g and beta are used as given
  std::optional<Tensor> dt_bias;     // act or f32; GDN [HV], KDA [HV, K]; needs a_log
  std::optional<float> lower_bound;  // below 0; needs a_log
  float scale = 0;                   // above 0, usually 1 / sqrt(K)
  bool qk_l2norm = false;
  Activation activation = Activation::kNone;  // applied to q, k and v first
  Tensor query_start_loc;                     // i32 [B+1]
  Tensor slots;                               // i32 [B]; negative means padding
  Tensor state;                               // f32 or bf16 [S, HV, V, K]; only read
  std::optional<Tensor> snapshots;            // as state [R, Tmax, HV, V, K]
  std::optional<Tensor> rows;                 // i32 [B], into snapshots; absent means rows[i] = i
  Tensor out;                                 // act [N, HV, V]
};

// From M = state[slot], for each of a request's tokens in order:
//   M = M diag(exp(gate));   M += beta (v - M k) k^T;   out = scale M q;   snapshot = M
// With a_log, beta passes through a sigmoid, and with z = g + dt_bias the gate is
// -exp(a_log) softplus(z), or lower_bound sigmoid(exp(a_log) z). Rows of `out` that belong to no
// live request become zero. K may be at most 2048.
Status gated_delta_verify(const GatedDeltaVerifyArgs& args, Stream stream);

}  // namespace tightlane::kernels
