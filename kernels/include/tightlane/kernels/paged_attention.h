#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct PagedAttentionArgs {
  Tensor q;                // act or e4m3fn [T, H, D]
  Tensor k_cache;          // act or e4m3fn [P, S, Hkv, D]; H is a multiple of Hkv
  Tensor v_cache;          // as k_cache [P, S, Hkv, Dv]
  Tensor block_table;      // i32 [B, M]
  Tensor seq_lens;         // i32 [B]; the new tokens included
  Tensor query_start_loc;  // i32 [B+1]
  float sm_scale = 0;      // above 0
  float logit_cap = 0;     // 0 means none
  float q_scale = 1;       // these three are above 0, and 1 unless their tensor is e4m3fn
  float k_scale = 1;
  float v_scale = 1;
  bool causal = true;           // a request's last row sits at its last position
  int64_t window_left = -1;     // how many earlier positions a row sees; -1 means all
  std::optional<Tensor> sinks;  // f32 [H]; a score without a value
  Tensor out;                   // act [T, H, Dv]
  std::optional<Tensor> lse;    // f32 [T, H]; a natural logarithm
  Tensor workspace = {};        // uint8 [at least workspace_bytes(args)], aligned to 16 bytes
};

// Reads only shapes and scalars. The workspace may hold anything.
int64_t workspace_bytes(const PagedAttentionArgs& args);

// out = softmax(s) v v_scale over the positions that a row sees, where
//   x = sm_scale q_scale k_scale <q, k>;   s = logit_cap tanh(x / logit_cap), or x without a cap
// A row that sees nothing, or belongs to no request, becomes zero. Its lse is -inf, or in the first
// case the sink.
Status paged_attention(const PagedAttentionArgs& args, Stream stream);

}  // namespace tightlane::kernels
