#include "core/case.h"

namespace tightlane {

std::int64_t Case::placed_bytes() const {
  std::int64_t bytes = 0;
  for (const Step& step : steps) bytes += step.call.placed_bytes();
  return bytes;
}

std::uint64_t Case::fingerprint() const {
  Hash hash;
  for (const Step& step : steps) {
    hash.add(name_of(step.action)).add(step.workspace);
    if (step.tuning != 0) hash.add(step.tuning);
    hash_signature(hash, step.call);
    hash_placement(hash, step.call);
    for (const Argument& argument : step.call.arguments) {
      if (const Tensor* tensor = argument.tensor()) hash.add(tensor->bytes());
    }
  }
  return hash.value();
}

bool Case::steps_fit() const {
  const Step* captured = nullptr;
  for (const Step& step : steps) {
    const bool is_first = &step == steps.data();
    if (is_first && step.workspace == kLeftOver) return false;
    if (step.action == Action::kOverlap && (is_first || (&step - 1)->action != Action::kLate))
      return false;
    if (step.action == Action::kCapture) captured = &step;
    if (step.action == Action::kReplay &&
        (captured == nullptr || !same_but_for_contents(captured->call, step.call))) {
      return false;
    }
  }
  return true;
}

}  // namespace tightlane
