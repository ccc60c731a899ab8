#include "reference/model.h"

namespace tightlane {
namespace {

bool has_axis(const BoundCall& bound, std::string_view axis) {
  return std::ranges::any_of(bound.schema().parameters, [&](const Parameter& parameter) {
    const Tensor* tensor = bound->find_tensor(parameter.name);
    for (int position = 0; tensor != nullptr && position < std::ssize(parameter.extents);
         ++position) {
      if (position < tensor->rank() &&
          std::ranges::count(parameter.extents[position].axes, axis) > 0)
        return true;
    }
    return false;
  });
}

}  // namespace

bool of_one_model(const BoundCall& first, const BoundCall& second) {
  const auto is_alike = [](const Argument& one, const Argument& other) {
    if (one.name != other.name) return false;
    return one.tensor() == nullptr || (one.tensor()->dtype() == other.tensor()->dtype() &&
                                       one.tensor()->rank() == other.tensor()->rank());
  };
  return std::ranges::equal(first->arguments, second->arguments, is_alike) &&
         std::ranges::all_of(first.schema().axes, [&](const Axis& axis) {
           return axis.role != AxisRole::kFeature || axis.follows_batch ||
                  first.size(axis.name) == second.size(axis.name);
         });
}

bool satisfies(const BoundCall& bound, const Formula& formula) {
  return formula.empty() ||
         formula.may_hold([&](std::string_view name) { return size_named(bound, name); });
}

std::optional<std::int64_t> size_named(const BoundCall& bound, std::string_view name) {
  return has_axis(bound, name) ? bound.size(name) : whole_scalar(bound.call(), name);
}

std::optional<std::int64_t> whole_scalar(const Call& call, std::string_view name) {
  if (!call.has(name)) return std::nullopt;
  if (const auto* number = std::get_if<std::int64_t>(&call.value(name))) return *number;
  if (const auto* flag = std::get_if<bool>(&call.value(name))) return *flag ? 1 : 0;
  return std::nullopt;
}

void alias_outputs(Call& call, const Declaration& kernel) {
  for (const auto& [output, input] : kernel.aliased) {
    if (call.find_tensor(output) != nullptr) call.tensor(output).place({.overwrites = input});
  }
}

}  // namespace tightlane
