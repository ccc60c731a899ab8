#pragma once

#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct KvStoreArgs {
  Tensor k;                       // act or fp8 [N, H, DK]
  Tensor v;                       // as k [N, H, DV]
  Tensor slots;                   // i32 or i64 [N]; negative means padding
  std::optional<Tensor> k_scale;  // f32 [1]; absent means 1
  std::optional<Tensor> v_scale;  // f32 [1]; absent means 1
  Fp8Format fp8_format = Fp8Format::kNone;
  Tensor k_cache;  // [P, Z, H, DK], in fp8_format, or as k under kNone
  Tensor v_cache;  // as k_cache [P, Z, H, DV]
};

// Writes each token to entry [slot / Z, slot mod Z] of the caches, as a copy if the dtypes agree
// and otherwise as fp8_quantize does. Live slots must be distinct and below P * Z.
Status kv_store(const KvStoreArgs& args, Stream stream);

}  // namespace tightlane::kernels
