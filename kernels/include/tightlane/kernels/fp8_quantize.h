#pragma once

#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct Fp8QuantizeArgs {
  Tensor x;                     // act or fp8 [N, D]
  std::optional<Tensor> scale;  // f32 [1], finite and above 0; absent means 1
  Fp8Format fp8_format = Fp8Format::kE4m3fn;
  Tensor out;  // fp8 [N, D]
};

// out = x / scale, rounded to nearest even. Overflow and infinities saturate; NaN stays NaN.
// FP8 input is copied unscaled.
Status fp8_quantize(const Fp8QuantizeArgs& args, Stream stream);

}  // namespace tightlane::kernels
