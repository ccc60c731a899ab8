#include "suites/kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "reference/batch.h"

namespace tightlane {
namespace {

void check_arguments(const Schema& schema, const Declaration& declaration) {
  for (const std::string& name : declaration.arguments) {
    if (name != "workspace" && schema.parameter(name) == nullptr) {
      throw Error("op {} has no argument `{}`", schema.name, name);
    }
  }
  std::vector<std::string> missing;
  for (const Parameter& parameter : schema.parameters) {
    if (!parameter.is_optional && !declaration.takes(parameter.name))
      missing.push_back(parameter.name);
  }
  if (!missing.empty()) throw Error("it lacks the arguments {}", fmt::join(missing, ", "));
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

Validity admit(const Kernel& kernel, const Call& call) {
  const BoundCall bound(kernel.contract, call);
  Validity validity = validate(bound);
  if (validity.standing == Standing::kOutside) return validity;
  const Declaration& declared = kernel.declaration;
  for (const Argument& argument : call.arguments) {
    if (!declared.takes(argument.name)) {
      return {Standing::kOutside, "the kernel does not take " + argument.name};
    }
  }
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

std::string_view why_not_capturable(const Kernel& kernel) {
  if (kernel.schema().on_host) return "the op runs on the host, outside any graph";
  if (std::ranges::any_of(kernel.schema().parameters, &Parameter::is_on_host)) {
    return "the op reads some arguments on the host, outside any graph";
  }
  return kernel.declaration.capturable ? "" : "the kernel declares that it is not capturable";
}

std::string why_not_admitted(const Kernel& kernel, const Case& given) {
  for (const Step& step : given.steps) {
    const Validity validity = admit(kernel, step.call);
    if (validity.standing == Standing::kOutside) return validity.reason;
    if (step.action != Action::kLaunch && !why_not_capturable(kernel).empty()) {
      return std::string(why_not_capturable(kernel));
    }
  }
  return {};
}

}  // namespace tightlane
