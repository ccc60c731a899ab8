#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct MlaDecodeArgs {
  Tensor q;                  // act or e4m3fn [T, H, D]
  Tensor kv_cache;           // act or e4m3fn [P, S, D]
  Tensor qo_indptr;          // i32 [B+1]
  int64_t max_seqlen_q = 0;  // no request has more rows
  Tensor block_table;        // i32 [B, M]
  Tensor seq_lens;           // i32 [B]; the new tokens included
  float sm_scale = 0;        // above 0
  float q_scale = 1;         // these two are above 0, and 1 unless their tensor is e4m3fn
  float kv_scale = 1;
  bool causal = true;
  Tensor out;                 // act [T, H, Dv]; Dv is at most D
  std::optional<Tensor> lse;  // f32 [T, H]; a natural logarithm
  Tensor workspace = {};      // uint8 [at least workspace_bytes(args)], aligned to 16 bytes
};

// Reads only shapes and scalars. The workspace may hold anything.
int64_t workspace_bytes(const MlaDecodeArgs& args);

// paged_attention in which all heads share one cached vector as key, and its first Dv elements as
// value.
Status mla_decode(const MlaDecodeArgs& args, Stream stream);

}  // namespace tightlane::kernels
