#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct RopeArgs {
  Tensor positions;         // i64 [T], or [3, T] with mrope_section; each in [0, P)
  Tensor q;                 // act [T, H, D], updated
  std::optional<Tensor> k;  // act [T, Hkv, D], updated
  Tensor cos_sin_cache;     // f32 or act [P, R]: R/2 cosines, then R/2 sines
  bool is_neox = true;      // Pair i is elements (i, i + R/2); otherwise (2i, 2i + 1).
  bool mrope_interleaved = false;
  std::optional<Tensor> mrope_section;  // i32 [3]: the pairs of each axis, R/2 in all
};

// Rotates the first R elements of each head by the table's row at the token's position.
Status rope(const RopeArgs& args, Stream stream);

}  // namespace tightlane::kernels
