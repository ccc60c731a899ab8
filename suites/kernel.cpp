#include "suites/kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "reference/batch.h"
#include "reference/model.h"
#include "suites/image.h"
#include "suites/relocation.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMaxFarSlabs = 256;

std::string undeclared_form(const Declaration& declared, const BoundCall& bound) {
  for (const Argument& argument : bound->arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    const Placement& placement = tensor->placement();
    const auto alias = declared.aliased.find(argument.name);
    if (alias != declared.aliased.end() && placement.overwrites != alias->second)
      return fmt::format("the kernel always writes {} over {}", argument.name, alias->second);
    const Placement& stored = storage_of(bound.call(), *tensor).placement();
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const bool is_strided = (!stored.gaps.empty() && stored.gaps[axis] != 0) ||
                              (!stored.order.empty() && stored.order[axis] != axis) ||
                              (axis == 0 && stored.far_stride != 0 && !stored.relocates);
      if (is_strided && !declared.takes_stride(argument.name, axis))
        return fmt::format("the kernel takes no stride on axis {} of {}", axis, argument.name);
    }
    const auto is_aligned = [&](std::int64_t elements) {
      return elements * tensor->element_bytes() % declared.alignment_of(argument.name) == 0;
    };
    if (!is_aligned(stored.offset) || !std::ranges::all_of(stored.gaps, is_aligned))
      return fmt::format("the kernel needs {} aligned", argument.name);
  }
  return {};
}

std::string undeclared_arguments(const Kernel& kernel, const Call& call) {
  const Declaration& declared = kernel.declaration;
  for (const Argument& argument : call.arguments) {
    if (!declared.takes(argument.name) && kernel.schema().parameter(argument.name)->is_optional)
      return "the kernel does not take " + argument.name;
  }
  for (const std::string& name : declared.required) {
    if (!call.has(name)) return "the kernel needs " + name;
  }
  for (const auto& [name, value] : declared.fixed.arguments) {
    if (!call.has(name) || call.value(name) != value) return "the kernel fixes " + name;
  }
  return {};
}

// Of a valid call.
std::string undeclared_batch(const Declaration& declared, const BoundCall& bound) {
  if (bound.has_act() && std::ranges::count(declared.dtypes, bound.act()) == 0)
    return fmt::format("the kernel does not take {}", name_of(bound.act()));
  for (const Argument& argument : bound->arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor != nullptr && !declared.allows(argument.name, tensor->dtype(), bound.act()))
      return fmt::format("the kernel does not take {} as {}", argument.name,
                         name_of(tensor->dtype()));
  }
  if (!satisfies(bound, declared.sizes))
    return fmt::format("the kernel needs `{}`", declared.sizes.text());
  if (!has_declared_padding_form(bound))
    return "the batch is not padded as the kernel's query_padding says";
  return {};
}

std::string misplacement(const Schema& schema, const Call& call, bool is_valid) {
  int far_tensors = 0;
  for (const Argument& argument : call.arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    const Parameter& parameter = *schema.parameter(argument.name);
    const Placement& placement = tensor->placement();
    if (!placement.overwrites.empty()) {
      const Tensor* input = call.find_tensor(placement.overwrites);
      if (placement.overwrites != parameter.overwritten || input == nullptr ||
          input->shape() != tensor->shape() || input->dtype() != tensor->dtype() ||
          input->placement().far_stride != 0) {
        return fmt::format("{} cannot overwrite {}", argument.name, placement.overwrites);
      }
    }
    if (placement.relocates && !is_valid) return "only a valid call can have a relocated pool";
    if (placement.far_stride == 0) continue;
    if (++far_tensors > 1 || tensor->rank() < 2 || schema.is_on_host(parameter)) {
      return "only one device tensor of a call, with rows, can be far";
    }
    const int axis = tensor->axis_in_memory(0);
    const std::int64_t slabs = tensor->shape()[axis];
    if (placement.far_stride < tensor->strides()[axis] || slabs > kMaxFarSlabs ||
        (slabs - 1) * placement.far_stride + tensor->placed_size() >
            kMaxFarBytes / tensor->element_bytes() - 256) {
      return fmt::format("{} has far slabs that overlap, or over {} of them, or spans over 40 GiB",
                         argument.name, kMaxFarSlabs);
    }
  }
  return {};
}

}  // namespace

Kernel most_general_kernel(const Op& op, const Conventions& conventions) {
  Declaration declaration{.conventions = conventions, .validates = true, .batch_invariant = true};
  for (const Parameter& parameter : op.schema.parameters)
    declaration.arguments.push_back(parameter.name);
  return {op.schema.name, 0, {}, declaration, Contract(op, conventions)};
}

Validity admit(const Kernel& kernel, const Call& call) {
  const BoundCall bound(kernel.contract, call);
  Validity validity = validate(bound);
  if (validity.standing == Standing::kOutside) return validity;
  const Declaration& declared = kernel.declaration;
  std::string reason = undeclared_arguments(kernel, call);
  if (reason.empty())
    reason = misplacement(kernel.schema(), call, validity.standing == Standing::kValid);
  if (reason.empty()) reason = Relocation::obstacle(kernel.schema(), call);
  if (reason.empty()) reason = undeclared_form(declared, bound);
  if (reason.empty() && validity.standing == Standing::kValid)
    reason = undeclared_batch(declared, bound);
  // Every kernel of a validator judges contents. Only one that says so checks shapes and dtypes.
  const bool objects = bound.mismatch().empty() ? kernel.refuses_invalid() : declared.validates;
  if (reason.empty() && validity.standing == Standing::kRejected && !objects)
    reason = validity.reason + ", and the kernel does not say that it validates";
  return reason.empty() ? validity : Validity{Standing::kOutside, reason};
}

bool is_deployed(const Kernel& kernel, const Call& call) {
  return kernel.declaration.deploy.empty() ||
         satisfies(BoundCall(kernel.contract, call), kernel.declaration.deploy);
}

bool is_deployed(const Kernel& kernel, const Case& given) {
  return std::ranges::all_of(given.steps,
                             [&](const Step& step) { return is_deployed(kernel, step.call); });
}

std::string_view why_no_stream(const Kernel& kernel) {
  if (kernel.schema().on_host) return "the op runs on the host, outside any stream or graph";
  if (kernel.runs_on_host()) return "the kernel runs on the host, outside any stream or graph";
  return kernel.declaration.capturable ? "" : "the kernel declares that it is not capturable";
}

std::vector<std::string> missing_arguments(const Kernel& kernel) {
  std::vector<std::string> missing;
  for (const Parameter& parameter : kernel.schema().parameters) {
    if (!parameter.is_optional && !kernel.declaration.takes(parameter.name))
      missing.push_back(parameter.name);
  }
  return missing;
}

std::string_view why_not_capturable(const Kernel& kernel) {
  if (std::ranges::any_of(kernel.schema().parameters, &Parameter::is_on_host)) {
    return "the op reads some arguments on the host, outside any graph";
  }
  if (kernel.declaration.synchronizes && why_no_stream(kernel).empty())
    return "the kernel reads contents on the host, outside any graph";
  return why_no_stream(kernel);
}

std::string why_not_admitted(const Kernel& kernel, const Case& given) {
  for (const Step& step : given.steps) {
    const Validity validity = admit(kernel, step.call);
    if (validity.standing == Standing::kOutside) return validity.reason;
    if (step.workspace > 0 && kernel.declaration.workspace_zeroed != Zeroed::kNever)
      return "the kernel needs a zeroed workspace";
    if (step.action == Action::kLaunch) continue;
    const bool is_graph = step.action == Action::kCapture || step.action == Action::kReplay;
    const std::string_view obstacle = is_graph ? why_not_capturable(kernel) : why_no_stream(kernel);
    if (!obstacle.empty()) return std::string(obstacle);
    const auto is_far = [](const Argument& each) {
      return each.tensor() && each.tensor()->placement().far_stride != 0;
    };
    if (std::ranges::any_of(step.call.arguments, is_far))
      return "only a launch can have a far tensor";
  }
  return {};
}

}  // namespace tightlane
