#include "suites/relocation.h"

#include <algorithm>

namespace tightlane {
namespace {

const Argument* lead_of(const Call& call) {
  const auto lead = std::ranges::find_if(call.arguments, [](const Argument& argument) {
    return argument.tensor() != nullptr && argument.tensor()->placement().relocates;
  });
  return lead == call.arguments.end() ? nullptr : &*lead;
}

}  // namespace

Relocation::Relocation(const Schema& schema, const Argument& lead)
    : schema_(&schema),
      axis_(schema.leading_axis(*schema.parameter(lead.name))),
      entries_(lead.tensor()->shape().front()) {
  const std::int64_t entry = lead.tensor()->size() / entries_;
  spacing_ = (lead.tensor()->placement().far_stride + entry - 1) / entry;
}

std::optional<Relocation> Relocation::of(const Schema& schema, const Call& call) {
  const Argument* lead = lead_of(call);
  return lead != nullptr ? std::optional(Relocation(schema, *lead)) : std::nullopt;
}

bool Relocation::moves(const Argument& argument) const {
  return argument.tensor() != nullptr &&
         schema_->leading_axis(*schema_->parameter(argument.name)) == axis_;
}

bool Relocation::renumbers(const Argument& argument) const {
  const Parameter& parameter = *schema_->parameter(argument.name);
  return (parameter.role == Role::kIndex || parameter.role == Role::kSlots) &&
         parameter.targets.front() == axis_->name;
}

std::int64_t Relocation::positions_in_an_entry(const Parameter& index, const Call& call) const {
  const Tensor& pool = *lead_of(call)->tensor();
  const Parameter& parameter = *schema_->parameter(lead_of(call)->name);
  std::int64_t positions = 1;
  for (int axis = 1; axis < pool.rank(); ++axis) {
    if (std::ranges::count(index.targets, parameter.extents[axis].text) > 0)
      positions *= pool.shape()[axis];
  }
  return positions;
}

Call Relocation::renumbered(const Call& call) const {
  Call result = call;
  for (Argument& argument : result.arguments) {
    if (!renumbers(argument)) continue;
    const std::int64_t inner = positions_in_an_entry(*schema_->parameter(argument.name), call);
    Tensor& indices = *argument.tensor();
    for (std::int64_t element = 0; element < indices.size(); ++element) {
      const std::int64_t index = indices.code(element);
      if (index >= 0 && index < entries_ * inner)
        indices.set_code(element, index / inner * inner * spacing_ + index % inner);
    }
  }
  return result;
}

std::string Relocation::obstacle(const Schema& schema, const Call& call) {
  const Argument* lead = lead_of(call);
  if (lead == nullptr) return {};
  const Axis* axis = schema.leading_axis(*schema.parameter(lead->name));
  if (axis == nullptr || (axis->role != AxisRole::kSlot && axis->role != AxisRole::kPool) ||
      lead->tensor()->size() == 0 || lead->tensor()->placement().far_stride == 0) {
    return lead->name + " is not a pool with a far stride";
  }
  const Relocation relocation(schema, *lead);
  const auto entries = static_cast<double>((relocation.entries_ - 1) * relocation.spacing_ + 1);
  double bytes = 0;
  for (const Parameter& parameter : schema.parameters) {
    const int index = call.index_of(parameter.name);
    if (std::ranges::count(parameter.targets, axis->name) > 0) {
      if (index < 0 || !relocation.renumbers(call.arguments[index]) ||
          !call.arguments[index].tensor()->is_dense() || parameter.direction != Direction::kIn ||
          schema.is_on_host(parameter) ||
          entries * static_cast<double>(relocation.positions_in_an_entry(parameter, call)) >
              INT32_MAX)
        return parameter.name + " cannot index a relocated pool";
    }
    const auto has_axis = [&](const Extent& extent) {
      return std::ranges::count(extent.axes, axis->name) > 0;
    };
    if (index < 0 || std::ranges::none_of(parameter.extents, has_axis)) continue;
    const Tensor& tensor = *call.arguments[index].tensor();
    if (!relocation.moves(call.arguments[index]) || !tensor.is_dense() ||
        schema.is_on_host(parameter))
      return parameter.name + " cannot be relocated with " + lead->name;
    const std::int64_t entry_bytes = tensor.size() / relocation.entries_ * tensor.element_bytes();
    bytes += entries * static_cast<double>(entry_bytes);
  }
  if (std::ranges::none_of(call.arguments,
                           [&](const Argument& each) { return relocation.renumbers(each); }))
    return "nothing indexes " + lead->name;
  return bytes > kMaxFarBytes - (1 << 20) ? "the relocated pools span over 40 GiB" : "";
}

}  // namespace tightlane
