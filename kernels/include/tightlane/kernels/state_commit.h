#pragma once

#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct StateCommitArgs {
  Tensor src;                  // f32, bf16 or f16 [Y, R, Tmax, E...]; E has two or three axes
  Tensor slots;                // i32 [B]
  Tensor accepted;             // i32 [B], with the first token, which is no draft
  std::optional<Tensor> rows;  // i32 [B]; absent means rows[i] = i
  Tensor dst;                  // as src [Y, S, E...]
};

// dst[l, slots[i]] = src[l, rows[i], accepted[i] - 1] in every layer l. A request whose slot, row
// or step is out of range is skipped; the others need distinct slots.
Status state_commit(const StateCommitArgs& args, Stream stream);

}  // namespace tightlane::kernels
