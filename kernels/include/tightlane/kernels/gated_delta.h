#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// What every gated delta op takes. With M the [V, K] state of one value head, a token's step is
//   M = M diag(exp(gate));   d = beta (v - M k);   M += d k^T;   out = scale M q
// With a_log, beta passes through a sigmoid, and with z = g + dt_bias the gate is
// -exp(a_log) softplus(z), or lower_bound sigmoid(exp(a_log) z). Rows of `out` that belong to no
// live request become zero.
struct GatedDeltaStepArgs {
  Tensor q;                          // act [N, H, K]
  Tensor k;                          // act [N, H, K]
  Tensor v;                          // act [N, HV, V]; HV is a multiple of H
  Tensor g;                          // act or f32; GDN [N, HV], KDA [N, HV, K]
  Tensor beta;                       // act or f32 [N, HV]
  std::optional<Tensor> a_log;       // A_log, f32 [HV]; absent means g and beta are used as given
  std::optional<Tensor> dt_bias;     // act or f32; GDN [HV], KDA [HV, K]; needs a_log
  std::optional<float> lower_bound;  // below 0; needs a_log
  float scale = 0;                   // above 0, usually 1 / sqrt(K)
  bool qk_l2norm = false;            // q and k are first divided by their lengths
  Tensor slots;                      // i32 [B]; negative means padding
  Tensor state;                      // f32 or bf16 [S, HV, V, K]
  Tensor out;                        // act [N, HV, V]
};

}  // namespace tightlane::kernels
