#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct RmsNormArgs {
  Tensor x;                        // act [T, D]
  Tensor weight;                   // act [D]
  float eps;                       // Finite and above 0.
  float weight_offset = 0;         // 0 or 1
  std::optional<Tensor> residual;  // act [T, D], updated
  Tensor out;                      // act [T, D]; may be x
};

// With s = x + residual, out = s / sqrt(mean(s^2) + eps) * (weight_offset + weight), and residual
// becomes s. The norm reads s before it is rounded.
Status rms_norm(const RmsNormArgs& args, Stream stream);

}  // namespace tightlane::kernels
