#include <algorithm>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

void halve(Tensor& tensor) {
  std::vector<double> values(tensor.size());
  load_reals(tensor.dtype(), tensor.bytes().data(), tensor.size(), values.data());
  for (double& value : values) value /= 2;
  store_reals(tensor.dtype(), tensor.mutable_bytes().data(), tensor.size(), values.data());
}

// Another batch for the same graph: other lengths and slots in each place, and other values.
Call another_batch(Call call, const Kernel& kernel, Random& random) {
  try_edit(call, kernel, 3, [&](Call& edited) {
    const BoundCall bound(kernel.contract, edited);
    Packing packing((Batch(bound)));
    random.shuffle(packing.entries);
    edited = repack(bound, packing);
  });
  if (const Parameter* slots = kernel.schema().parameter_with(Role::kSlots)) {
    try_edit(call, kernel, 1, [&](Call& edited) {
      Tensor& tensor = edited.tensor(slots->name);
      const std::int64_t finished = random.between(0, tensor.size() / 2);
      tensor.fill_code(tensor.size() - finished, finished,
                       pad_sentinel(kernel.contract.convention("pad_slot")));
    });
  }
  for (std::size_t index = 0; index < call.arguments.size(); ++index) {
    const Tensor* tensor = call.arguments[index].tensor();
    if (tensor == nullptr || !tensor->has_contents() || !is_float(tensor->dtype())) continue;
    try_edit(call, kernel, 1, [&](Call& edited) { halve(*edited.arguments[index].tensor()); });
  }
  return call;
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step other = twisted.steps.back();
  other.call = another_batch(other.call, kernel, random);
  twisted.steps.push_back(std::move(other));
  Step& captured = twisted.steps.end()[-2];
  Step& replayed = twisted.steps.back();
  if (random.one_in(2)) std::swap(captured, replayed);
  captured.action = Action::kCapture;
  replayed.action = Action::kReplay;
  return true;
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps,
                             [](const Step& step) { return step.action != Action::kLaunch; });
}

}  // namespace

const Check kReplay{"replay", "A graph captured with one batch gives another batch's result.",
                    why_not_capturable, twist, explains};

}  // namespace tightlane
