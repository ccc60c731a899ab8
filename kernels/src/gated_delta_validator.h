#pragma once

#include "tightlane/kernels/gated_delta.h"
#include "validator.h"

namespace tightlane::kernels::gated_delta {

// Checks the step's arguments as it is made. An op then checks its own against the same axes.
struct StepValidator : Validator {
  StepValidator(const GatedDeltaStepArgs& step, int64_t max_key_size);

  void offsets(const Tensor& query_start_loc);
  // f32 [S, HV, L], with an axis of key channels if g has one.
  void ring_of_gates(const std::optional<Tensor>& ring_g);
  void all_or_none(const char* names, std::initializer_list<bool> given);

  DTypes act;
  DTypes act_or_float;
  bool gate_per_channel;
  Axis tokens{"N"}, key_heads{"H"}, heads{"HV"}, key{"K"}, value{"V"};
  Axis requests{"B"}, pool{"S"}, ring{"L"};
};

}  // namespace tightlane::kernels::gated_delta
