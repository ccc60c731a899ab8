#pragma once

#include <optional>

#include "tightlane/kernels/side_stream.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct SlotLoadArgs {
  Tensor host_state;                      // as state [Y, R, HV, V, K], in pinned host memory
  std::optional<Tensor> host_conv_state;  // act [Y, R, D, W-1], in pinned host memory
  Tensor rows;                            // i32 [B], in host memory
  Tensor slots;                           // i32 [B], in host memory; negative means padding
  Tensor state;                           // f32 or bf16 [Y, S, HV, V, K]
  std::optional<Tensor> conv_state;       // act [Y, S, D, W-1]; given with host_conv_state
  std::optional<Tensor> write_pos;        // i32 [S], each slot's ring cursor
  SideStream* copy_stream = nullptr;
};

// Copies checkpoint rows[i] into slot slots[i] of every layer, and sets that slot's cursor to 0.
// The work runs on copy_stream, after all earlier work on `stream` and before all later work.
//
// `rows` and `slots` are read before the call returns, so a graph would keep their old values. A
// live request's slot or row out of range, or a repeated slot, is refused.
Status slot_load(const SlotLoadArgs& args, Stream stream);

}  // namespace tightlane::kernels
