#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct SparseMlaDecodeArgs {
  Tensor q;                   // bf16 or f32 [T, H, 576]
  Tensor kv_cache;            // as q [P, S, 576], or packed, uint8 [P, S, 656]
  Tensor indices;             // i32 [T, K]; slots of the cache, or negative for a hole
  float sm_scale = 0;         // above 0
  Tensor out;                 // as q [T, H, 512]
  std::optional<Tensor> lse;  // f32 [T, H]; a natural logarithm
  Tensor workspace = {};      // uint8 [at least workspace_bytes(args)], aligned to 16 bytes
};

// Reads only shapes. The workspace may hold anything.
int64_t workspace_bytes(const SparseMlaDecodeArgs& args);

// mla_decode in which each token attends to the slots that it lists. A row of holes gives out = 0
// and lse = -inf. A packed slot holds 512 e4m3fn codes, an f32 scale for each 128 of them, and 64
// bf16 rotary values.
Status sparse_mla_decode(const SparseMlaDecodeArgs& args, Stream stream);

}  // namespace tightlane::kernels
