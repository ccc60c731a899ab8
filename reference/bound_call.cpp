#include "reference/bound_call.h"

#include <fmt/format.h>

#include <algorithm>

#include "reference/batch.h"

namespace tightlane {
namespace {

constexpr std::int64_t kUnbound = -1;
constexpr std::array kKindNames{"a tensor", "an integer", "a real number", "a boolean", "a string"};

bool rank_fits(const Parameter& parameter, const Tensor& tensor) {
  const auto rank = std::ssize(parameter.extents);
  return tensor.rank() == rank || (parameter.may_lack_last_axis && tensor.rank() == rank - 1);
}

std::string empty_axis(const BoundCall& bound) {
  for (const Argument& argument : bound->arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor == nullptr || tensor->size() > 0) continue;
    for (const Extent& extent : bound.schema().parameter(argument.name)->extents) {
      const Axis* axis = bound.schema().sole_axis(extent);
      if (axis != nullptr && !axis->may_be_empty && bound.size(axis->name) == 0) {
        return fmt::format("{} has no {}", argument.name, axis->noun);
      }
    }
  }
  return {};
}

}  // namespace

BoundCall::BoundCall(const Contract& contract, const Call& call)
    : contract_(contract), call_(call), sizes_(contract.schema.axes.size(), kUnbound) {
  for (const Parameter& parameter : schema().parameters) {
    if (const int index = call.index_of(parameter.name); index >= 0) {
      bind(parameter, call.arguments[index].value);
    } else if (!parameter.is_optional) {
      malformation_ = fmt::format("{} is missing", parameter.name);
    }
  }
  for (const Argument& argument : call.arguments) {
    const Parameter* parameter = schema().parameter(argument.name);
    if (parameter == nullptr) {
      malformation_ = fmt::format("{} has no argument {}", schema().name, argument.name);
    } else if (argument.tensor() != nullptr && !parameter->has_any_shape) {
      check_shape(*parameter, *argument.tensor());
    }
  }
}

std::int64_t BoundCall::size(std::string_view axis) const {
  return std::max<std::int64_t>(sizes_.at(schema().axis_index(axis)), 0);
}

std::int64_t BoundCall::size(const std::vector<std::string>& axes) const {
  std::int64_t positions = 1;
  for (const std::string& axis : axes) positions *= size(axis);
  return positions;
}

void BoundCall::bind(const Parameter& parameter, const Value& value) {
  const auto kind = static_cast<std::size_t>(parameter.kind);
  if (value.index() != kind) {
    malformation_ = fmt::format("{} is {}, not {}", parameter.name, kKindNames.at(value.index()),
                                kKindNames.at(kind));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    if (std::ranges::count(parameter.options, *text) == 0) {
      report(fmt::format("{} is `{}`, not one of {}", parameter.name, *text,
                         fmt::join(parameter.options, ", ")));
    }
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    if (tensor->has_contents() == (parameter.direction == Direction::kOut)) {
      malformation_ =
          fmt::format("{} {}", parameter.name,
                      tensor->has_contents() ? "is an output with data" : "has no data");
    }
    bind_type(parameter, *tensor);
    if (parameter.has_any_shape || !rank_fits(parameter, *tensor)) return;
    for (int position = 0; position < tensor->rank(); ++position) {
      const Extent& extent = parameter.extents[position];
      if (extent.axes.size() != 1) continue;
      const int axis = schema().axis_index(extent.axes.front());
      if (sizes_[axis] == kUnbound || schema().axes[axis].role == AxisRole::kCapacity) {
        sizes_[axis] =
            std::max({sizes_[axis], tensor->shape()[position] - extent.constant, std::int64_t{0}});
      }
    }
  }
}

void BoundCall::bind_type(const Parameter& parameter, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const auto wrong = [&](std::string_view why) {
    report(fmt::format("{} is {}, {}", parameter.name, name_of(dtype), why));
  };
  const Tensor* source = call_.find_tensor(parameter.type_source);
  if (source != nullptr && source->dtype() != dtype) wrong("unlike " + parameter.type_source);
  if (parameter.types.names(dtype)) return;
  if (!parameter.types.has_act() || !is_act(dtype)) return wrong("which the op does not take");
  if (!act_) act_ = dtype;
  if (*act_ != dtype) wrong("unlike the other activations");
}

void BoundCall::check_shape(const Parameter& parameter, const Tensor& tensor) {
  if (!rank_fits(parameter, tensor)) {
    return report(fmt::format("{} has {} axes, not {}", parameter.name, tensor.rank(),
                              parameter.extents.size()));
  }
  for (int position = 0; position < tensor.rank(); ++position) {
    const Extent& extent = parameter.extents[position];
    const Axis* axis = schema().sole_axis(extent);
    if (axis != nullptr && axis->role == AxisRole::kCapacity) continue;
    std::int64_t due = extent.constant;
    for (const std::string& term : extent.axes) due += size(term);
    if (tensor.shape()[position] != due) {
      report(fmt::format("axis {} of {} has length {}, but {} is {}", position, parameter.name,
                         tensor.shape()[position], extent.axes.empty() ? "due" : extent.text, due));
    }
  }
}

void BoundCall::report(std::string mismatch) {
  if (mismatch_.empty()) mismatch_ = std::move(mismatch);
}

Validity validate(const BoundCall& bound) {
  if (!bound.malformation().empty()) return {Standing::kOutside, bound.malformation()};
  if (!bound.mismatch().empty()) return {Standing::kRejected, bound.mismatch()};
  const Op& op = *bound.contract().op;
  const Parameter* slots = op.schema.parameter_with(Role::kSlots);
  const bool host_sees = slots != nullptr ? op.schema.is_on_host(*slots) : op.schema.on_host;
  const Standing bad_contents = host_sees ? Standing::kRejected : Standing::kOutside;
  // Each rule may rely on those before it.
  const std::array<std::pair<Rule, Standing>, 5> rules{{{op.rejection, Standing::kRejected},
                                                        {broken_packing, bad_contents},
                                                        {empty_axis, Standing::kOutside},
                                                        {broken_pool_index, bad_contents},
                                                        {op.precondition, Standing::kOutside}}};
  for (const auto& [rule, standing] : rules) {
    if (rule == nullptr) continue;
    if (std::string reason = rule(bound); !reason.empty()) return {standing, std::move(reason)};
  }
  return {};
}

Standing standing_of(const Contract& contract, const Call& call) {
  return validate(BoundCall(contract, call)).standing;
}

}  // namespace tightlane
