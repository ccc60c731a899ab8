#include <algorithm>

#include "reference/edits.h"
#include "reference/model.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostSlabs = 24;  // Each takes a granule of a GPU's memory.
constexpr std::int64_t kGridLimit = 65535;

std::string_view obstacle(const Kernel& kernel) {
  return kernel.schema().on_host ? "the op runs on the host, with no strides or grid" : "";
}

// Slots and pages are as many as memory holds. A table, such as one of experts, is not.
bool grows_with_memory(const Kernel& kernel, const Argument& argument) {
  const Axis* axis = kernel.schema().leading_axis(*kernel.schema().parameter(argument.name));
  return axis != nullptr && (axis->role == AxisRole::kSlot || axis->holds_pages) &&
         std::ranges::count(kernel.declaration.sizes.names(), axis->name) == 0;
}

// Code for the host may well convert a whole pool, which no kernel for a GPU can afford to.
bool can_relocate(const Kernel& kernel, const Argument& argument) {
  return !kernel.runs_on_host() && grows_with_memory(kernel, argument);
}

// The last position of one axis of one tensor lies just past 2^31 or 2^32 elements.
void spread(Call& call, const Kernel& kernel, Random& random) {
  const Schema& schema = kernel.schema();
  std::vector<std::pair<Argument*, int>> axes;
  for (Argument& argument : call.arguments) {
    Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    tensor->place({});
    if (schema.parameter(argument.name)->is_on_host || tensor->size() == 0) continue;
    for (int axis = 0; axis + 1 < tensor->rank(); ++axis) {
      const bool can_spread = kernel.declaration.takes_stride(argument.name, axis) ||
                              (axis == 0 && can_relocate(kernel, argument));
      if (can_spread && tensor->shape()[axis] > 1 && tensor->shape()[axis] <= kMostSlabs)
        axes.emplace_back(&argument, axis);
    }
  }
  // A kernel has one finding here, and an engine's pools are what gets that large first.
  const auto is_no_pool = [&](const auto& each) {
    return each.second != 0 || !grows_with_memory(kernel, *each.first);
  };
  if (random.one_in(2) && !std::ranges::all_of(axes, is_no_pool)) std::erase_if(axes, is_no_pool);
  if (axes.empty()) return;
  const auto [chosen, axis] = axes[random.below(std::ssize(axes))];
  Tensor* tensor = chosen->tensor();
  const std::int64_t reach = std::int64_t{1} << random.pick({31, 32, 32});
  Placement placement{.far_stride = (reach / (tensor->shape()[axis] - 1) / 256 + 4096) * 256,
                      .relocates = !kernel.declaration.takes_stride(chosen->name, axis)};
  if (axis > 0) {
    placement.order = positions(0, tensor->rank());
    std::rotate(placement.order.begin(), placement.order.begin() + axis,
                placement.order.begin() + axis + 1);
  }
  tensor->place(std::move(placement));
  alias_outputs(call, kernel.declaration);
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step step = last_launch(twisted);
  if (!try_edit(step.call, kernel, 2, [&](Call& call) { spread(call, kernel, random); }))
    return false;
  twisted.steps.push_back(std::move(step));
  return true;
}

// More requests than a grid's second or third axis holds.
bool crowd(Case& twisted, const Kernel& kernel, Random& random) {
  return repeat_a_request(twisted, kernel, kGridLimit + random.between(2, 9), random);
}

bool explains(const Evidence& evidence) {
  return any_tensor(evidence.failing, [](const Tensor& tensor) {
    return tensor.placement().far_stride != 0 ||
           (tensor.rank() > 1 && tensor.shape().front() > kGridLimit);
  });
}

}  // namespace

const Check kFar{
    .name = "far",
    .summary =
        "Rows past 2^31 and 2^32 elements, and more than 65,535 requests, give the same result.",
    .obstacle = obstacle,
    .twist = twist,
    .explains = explains,
    .heavy = {.twist = crowd, .trials = 1, .budget = 0},
    .changes_strides = true,
    .is_separable = true};

}  // namespace tightlane
