#include "suites/kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "reference/batch.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMaxFarSlabs = 256;

void check_arguments(const Schema& schema, const Declaration& declaration) {
  for (const std::string& name : declaration.arguments) {
    if (name != "workspace" && schema.parameter(name) == nullptr) {
      throw Error("op {} has no argument `{}`", schema.name, name);
    }
  }
}

std::string misplacement(const Schema& schema, const Call& call) {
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

Kernel declare_kernel(const std::string& name, int index, const Module& module, std::string_view op,
                      std::string_view declaration) {
  try {
    Declaration parsed = parse_declaration(declaration);
    Contract contract(op_named(op), parsed.conventions, parsed.precision);
    check_arguments(contract.schema, parsed);
    parsed.validates |= contract.schema.is_validator;
    return {name, index, module, std::move(parsed), std::move(contract)};
  } catch (const std::exception& cause) {
    throw Error("kernel {} of {} is declared wrongly: {}", name, module.path.string(),
                cause.what());
  }
}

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
  for (const Argument& argument : call.arguments) {
    if (!declared.takes(argument.name) && kernel.schema().parameter(argument.name)->is_optional) {
      return {Standing::kOutside, "the kernel does not take " + argument.name};
    }
  }
  if (std::string reason = misplacement(kernel.schema(), call); !reason.empty())
    return {Standing::kOutside, reason};
  if (validity.standing == Standing::kRejected) {
    if (declared.validates) return validity;
    return {Standing::kOutside,
            validity.reason + ", and the kernel does not say that it validates"};
  }
  if (bound.has_act() && std::ranges::count(declared.dtypes, bound.act()) == 0) {
    return {Standing::kOutside, fmt::format("the kernel does not take {}", name_of(bound.act()))};
  }
  if (!has_declared_padding_form(bound)) {
    return {Standing::kOutside, "the batch is not padded as the kernel's query_padding says"};
  }
  return validity;
}

std::string_view why_no_stream(const Kernel& kernel) {
  if (kernel.schema().on_host) return "the op runs on the host, outside any stream or graph";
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
