#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct GroupFp8QuantizeArgs {
  Tensor x;                  // act [T, D]
  int64_t group_size;        // G, which divides D
  float eps = 1e-10f;        // In [1e-30, 1].
  bool scale_ue8m0 = false;  // Rounds each scale up to a power of two that is at least 1e-10.
  Tensor out;                // e4m3fn [T, D]
  Tensor scales;             // f32 [T, D / G]
};

// For each group of G elements, scale = max(max |x|, eps) / 448 and out = x / scale.
Status group_fp8_quantize(const GroupFp8QuantizeArgs& args, Stream stream);

}  // namespace tightlane::kernels
