#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct MergeStatesArgs {
  Tensor part_out;            // act [N, T, H, D]; N is at least 1
  Tensor part_lse;            // f32 [N, T, H]; natural logarithms, -inf for an empty part
  Tensor out;                 // act [T, H, D]
  std::optional<Tensor> lse;  // f32 [T, H]
};

// Combines attention over N disjoint sets of keys into attention over their union:
//   lse = ln sum exp(part_lse);   out = sum exp(part_lse - lse) part_out
// An empty part's output may hold anything. If all parts are empty, out is 0 and lse is -inf.
Status merge_states(const MergeStatesArgs& args, Stream stream);

}  // namespace tightlane::kernels
