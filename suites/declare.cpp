// Holds a kernel's declaration to its op.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/nearest.h"
#include "reference/draw.h"
#include "suites/kernel.h"

namespace tightlane {
namespace {

const Parameter& parameter_named(const Schema& schema, std::string_view name) {
  if (const Parameter* found = schema.parameter(name)) return *found;
  throw Error("op {} has no argument `{}`{}", schema.name, name,
              suggestion(name, schema.parameters, &Parameter::name));
}

template <typename T>
void check_tensors(const Schema& schema, const ByArgument<T>& entries, std::string_view field) {
  for (const auto& entry : entries) {
    if (entry.first != "*" && parameter_named(schema, entry.first).kind != Kind::kTensor)
      throw Error("`{}` names {}, which is not a tensor", field, entry.first);
  }
}

void check_types(const Schema& schema, const Declaration& declared) {
  check_tensors(schema, declared.types, "types");
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.kind != Kind::kTensor || !declared.types.contains(parameter.name)) continue;
    const auto takes_one_with = [&](DType act) {
      return !types_for(parameter, declared, act).empty();
    };
    if (std::ranges::any_of(declared.dtypes, takes_one_with)) continue;
    std::vector<std::string_view> names;
    for (const DType dtype : types_for(parameter, {}, declared.dtypes[0]))
      names.push_back(name_of(dtype));
    throw Error("`types` leaves {} no dtype; the op gives it {}", parameter.name,
                fmt::join(names, ", "));
  }
}

void settle_fixed(const Schema& schema, Call& fixed) {
  for (auto& [name, value] : fixed.arguments) {
    const Parameter& parameter = parameter_named(schema, name);
    if (const auto* whole = std::get_if<std::int64_t>(&value);
        whole && parameter.kind == Kind::kReal)
      value = static_cast<double>(*whole);
    if (value.index() != static_cast<std::size_t>(parameter.kind))
      throw Error("`fixed` gives {} a value of the wrong kind, or it is not a scalar", name);
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && std::ranges::count(parameter.options, *text) == 0)
      throw Error("`{}` is not a value of {}{}", *text, name, suggestion(*text, parameter.options));
  }
}

void check_against(const Schema& schema, Declaration& declared) {
  for (const std::string& name : declared.arguments) {
    if (name != "workspace") parameter_named(schema, name);
  }
  for (const std::string& name : declared.required) {
    if (!declared.takes(parameter_named(schema, name).name))
      throw Error("it requires {}, but does not take it", name);
  }
  for (const auto& [output, input] : declared.aliased) {
    if (parameter_named(schema, output).overwritten != parameter_named(schema, input).name)
      throw Error("op {} does not let {} overwrite {}", schema.name, output, input);
  }
  check_types(schema, declared);
  check_tensors(schema, declared.contiguous, "contiguous");
  check_tensors(schema, declared.packed, "packed");
  check_tensors(schema, declared.alignment, "alignment");
  settle_fixed(schema, declared.fixed);
  for (const Formula* formula : {&declared.sizes, &declared.deploy}) check_sizes(schema, *formula);
  const std::vector<std::string> devices{"cpu", "cuda"};
  if (!declared.device.empty() && std::ranges::count(devices, declared.device) == 0)
    throw Error("`{}` is not a device{}", declared.device, suggestion(declared.device, devices));
}

}  // namespace

std::vector<std::string> size_names(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.axes.size());
  for (const Axis& axis : schema.axes) names.push_back(axis.name);
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.kind == Kind::kInteger || parameter.kind == Kind::kFlag)
      names.push_back(parameter.name);
  }
  return names;
}

void check_sizes(const Schema& schema, const Formula& formula) {
  const std::vector<std::string> known = size_names(schema);
  for (const std::string& name : formula.names()) {
    if (std::ranges::count(known, name) == 0)
      throw Error("op {} has no size `{}`{}", schema.name, name, suggestion(name, known));
  }
}

Kernel declare_kernel(const std::string& name, int index, const Module& module, std::string_view op,
                      std::string_view declaration) {
  try {
    Declaration parsed = parse_declaration(declaration);
    Contract contract(op_named(op), parsed.conventions, parsed.precision);
    check_against(contract.schema, parsed);
    return {name, index, module, std::move(parsed), std::move(contract)};
  } catch (const std::exception& cause) {
    throw Error("kernel {} of {} is declared wrongly: {}", name, module.label(), cause.what());
  }
}

}  // namespace tightlane
