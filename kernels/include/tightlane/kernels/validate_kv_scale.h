#pragma once

#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct ValidateKvScaleArgs {
  std::optional<Tensor> k_scale;  // f32, one element in any shape; absent or negative means missing
  std::optional<Tensor> v_scale;  // likewise
  Fp8Format fp8_format = Fp8Format::kE4m3fn;
  Tensor out;  // f32 [2]: the K scale and the V scale
};

// Turns a checkpoint's scales into the pair that the stores take: 1 if both are missing, K's for a
// missing V, and doubled for the fnuz formats. Refuses zero, NaN, infinity, and V without K.
// All tensors are in host memory.
Status validate_kv_scale(const ValidateKvScaleArgs& args);

}  // namespace tightlane::kernels
