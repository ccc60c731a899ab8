// Batches that twists make from the one that was drawn.
#include <algorithm>
#include <numeric>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostRepeatedBytes = 1024;  // Of one request.

// Its copies share these, so they add work but no memory.
std::int64_t bytes_read_from_pools(const BoundCall& bound, const Lane& lane) {
  std::int64_t bytes = 0;
  for (const Span& read : run_reference(bound).reads) {
    const Argument& argument = bound->arguments[read.argument];
    const Parameter& parameter = *bound.schema().parameter(argument.name);
    if (read.request == lane.request && bound.schema().position_of(parameter, AxisRole::kPool) >= 0)
      bytes += read.count * argument.tensor()->element_bytes();
  }
  return bytes;
}

bool most_rows_sum_to_one(const std::vector<double>& values, std::int64_t width) {
  std::int64_t rows = 0;
  for (auto row = values.begin(); row != values.end(); row += width) {
    rows += std::abs(std::accumulate(row, row + width, 0.0) - 1) < 0.01 ? 1 : 0;
  }
  return 2 * rows * width >= std::ssize(values);
}

// Halves the values. Rows that sum to 1 may have to, so those are mirrored instead.
void vary(Tensor& tensor) {
  std::vector<double> values(tensor.size());
  load_reals(tensor.dtype(), tensor.bytes().data(), tensor.size(), values.data());
  if (tensor.rank() == 2 && most_rows_sum_to_one(values, tensor.shape().back())) {
    std::ranges::reverse(values);
  } else {
    for (double& value : values) value /= 2;
  }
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
    try_edit(call, kernel, 1, [&](Call& edited) { vary(*edited.arguments[index].tensor()); });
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
  const std::int64_t own_bytes =
      repeated(bound, lane, 2).placed_bytes() - repeated(bound, lane, 1).placed_bytes();
  if (own_bytes + bytes_read_from_pools(bound, lane) > kMostRepeatedBytes) return false;
  if (!try_edit(step.call, kernel, 1, [&](Call& call) { call = repeated(bound, lane, count); }))
    return false;
  twisted.steps.push_back(std::move(step));
  return true;
}

}  // namespace tightlane
