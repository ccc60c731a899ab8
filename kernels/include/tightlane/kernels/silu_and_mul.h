#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct SiluAndMulArgs {
  Tensor x;    // act [T, 2D]: D gate elements, then D up elements
  Tensor out;  // act [T, D]
};

// out = silu(gate) * up
Status silu_and_mul(const SiluAndMulArgs& args, Stream stream);

}  // namespace tightlane::kernels
