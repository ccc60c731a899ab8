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

// The last position of one axis of one tensor lies just past 2^31 or 2^32 elements.
void spread(Call& call, const Kernel& kernel, Random& random) {
  const Schema& schema = kernel.schema();
  std::vector<std::pair<Argument*, int>> axes;
  for (Argument& argument : call.arguments) {
    Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    tensor->place({});
    if (schema.parameter(argument.name)->is_on_host || tensor->size() == 0) continue;
    const Parameter& parameter = *schema.parameter(argument.name);
    // Code for the host may well convert a whole pool, which no kernel for a GPU can afford to.
    const bool can_relocate =
        !kernel.runs_on_host() && (schema.position_of(parameter, AxisRole::kSlot) == 0 ||
                                   schema.position_of(parameter, AxisRole::kPool) == 0);
    for (int axis = 0; axis + 1 < tensor->rank(); ++axis) {
      const bool can_spread =
          kernel.declaration.takes_stride(argument.name, axis) || (axis == 0 && can_relocate);
      if (can_spread && tensor->shape()[axis] > 1 && tensor->shape()[axis] <= kMostSlabs)
        axes.emplace_back(&argument, axis);
    }
  }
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
    "far",
    "Rows past 2^31 and 2^32 elements, and more than 65,535 requests, give the same result.",
    obstacle,
    twist,
    explains,
    {.twist = crowd, .trials = 1, .budget = 0},
    false,
    true};

}  // namespace tightlane
