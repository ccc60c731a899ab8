#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// A length of 0 stands for an absent field. All tensors are in host memory.
struct MropeMergeArgs {
  Tensor positions;         // i64 [3, La]: time, height and width in the earlier turns
  Tensor other_positions;   // i64 [3, Lb], of the new turn
  Tensor delta;             // i64 [Da]
  Tensor other_delta;       // i64 [Db]
  Tensor delta_cache;       // i64 [1]: what an earlier decode stored; the merge makes it stale
  Tensor cache_valid;       // bool [1]; becomes false
  Tensor seq_lens;          // i64 [Q], each at least 1
  Tensor positions_out;     // i64 [3, L]; L = La + Lb, or 0 if La = 0
  Tensor delta_out;         // i64 [Da + Db]
  Tensor decode_positions;  // i64 [3, Q]
};

// Appends a new turn's M-RoPE positions and deltas to those of the earlier turns. Token
// seq_lens[j] - 1 then has its merged position or, past the table, its index plus the last delta.
Status mrope_merge(const MropeMergeArgs& args);

}  // namespace tightlane::kernels
