#pragma once

#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct MlaKvStoreArgs {
  Tensor k_nope;                  // act or fp8 [N, C]
  std::optional<Tensor> k_rope;   // as k_nope [N, E]; absent means E = 0
  Tensor slots;                   // i32 or i64 [N]; negative means padding
  std::optional<Tensor> k_scale;  // f32 [1]; absent means 1
  Fp8Format fp8_format = Fp8Format::kNone;
  Tensor kv_cache;               // [P, Z, C+E], in fp8_format, or as k_nope under kNone
  std::optional<Tensor> q_nope;  // as k_nope [N, H, C]; given together with q_out
  std::optional<Tensor> q_rope;  // as k_nope [N, H, E]; needed with q_nope if E > 0
  std::optional<Tensor> q_out;   // as kv_cache [N, H, C+E]
};

// Joins k_nope and k_rope into each token's cache row, as kv_store would store it, and joins
// q_nope and q_rope into q_out at scale 1, for padded tokens too.
Status mla_kv_store(const MlaKvStoreArgs& args, Stream stream);

}  // namespace tightlane::kernels
