// Batches that twists make from the one that was drawn.
#include <algorithm>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostRepeatedBytes = 1024;  // Of one request.

void halve(Tensor& tensor) {
  std::vector<double> values(tensor.size());
  load_reals(tensor.dtype(), tensor.bytes().data(), tensor.size(), values.data());
  for (double& value : values) value /= 2;
  store_reals(tensor.dtype(), tensor.mutable_bytes().data(), tensor.size(), values.data());
}

}  // namespace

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

bool repeat_a_request(Case& twisted, const Kernel& kernel, std::int64_t count, Random& random) {
  Step step = twisted.steps.front();
  const BoundCall bound(kernel.contract, twisted.steps.front().call);
  std::vector<Lane> live = Batch(bound).lanes;
  const bool has_tokens = kernel.schema().axis_with(AxisRole::kToken) != nullptr;
  std::erase_if(live,
                [&](const Lane& lane) { return lane.padded || (has_tokens && lane.tokens == 0); });
  if (!kernel.schema().has_requests() || live.empty()) return false;
  const Lane& lane = live[random.below(std::ssize(live))];
  if (repeated(bound, lane, 2).placed_bytes() - repeated(bound, lane, 1).placed_bytes() >
      kMostRepeatedBytes)
    return false;
  if (!try_edit(step.call, kernel, 1, [&](Call& call) { call = repeated(bound, lane, count); }))
    return false;
  twisted.steps.push_back(std::move(step));
  return true;
}

}  // namespace tightlane
