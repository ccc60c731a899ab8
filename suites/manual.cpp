#include "suites/manual.h"

#include <fmt/format.h>

#include <algorithm>

#include "suites/check.h"

namespace tightlane {
namespace {

std::string row_of(const Parameter& parameter) {
  constexpr std::array kDirections{"in", "out", "inout"};
  std::string use = kDirections.at(static_cast<int>(parameter.direction));
  if (parameter.is_on_host) use += ", on the host";
  if (!parameter.overwritten.empty()) use += fmt::format(", may be `{}`", parameter.overwritten);
  return fmt::format("| `{}`{} | {} | {} | {} |\n", parameter.name,
                     parameter.is_optional ? "?" : "", use, type_of(parameter),
                     shape_of(parameter));
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \n");
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(" \n") - first + 1);
}

std::string table_of_checks() {
  std::vector<std::string_view> reasons;
  std::vector<std::string> heading;
  std::string rows;
  for (const Op& op : all_ops()) {
    Kernel kernel = most_general_kernel(
        op, op.schema.convention("rng") ? Conventions{{"rng", "internal"}} : Conventions{});
    kernel.declaration.arguments.emplace_back("workspace");
    heading.clear();
    rows += fmt::format("| [`{0}`](#{0}) |", op.schema.name);
    for (const Check* check : all_checks()) {
      heading.emplace_back(check->name);
      const std::string_view reason = check->obstacle_for(kernel);
      if (!reason.empty() && std::ranges::count(reasons, reason) == 0) reasons.push_back(reason);
      rows += reason.empty()
                  ? " ✓ |"
                  : fmt::format(" {} |", std::ranges::find(reasons, reason) - reasons.begin() + 1);
    }
    rows += '\n';
  }
  std::string text = fmt::format(
      "| Op | {} |\n|---|{}\n{}\nA number is the reason why a check does not apply:\n\n",
      fmt::join(heading, " | "), fmt::join(std::vector<std::string>(heading.size(), "---|"), ""),
      rows);
  for (std::size_t index = 0; index < reasons.size(); ++index)
    text += fmt::format("{}. {}\n", index + 1, reasons[index]);
  return text;
}

}  // namespace

std::string type_of(const Parameter& parameter) {
  constexpr std::array kScalars{"", "integer", "real", "boolean"};
  if (parameter.kind == Kind::kText)
    return fmt::format("`{}`", fmt::join(parameter.options, "`, `"));
  if (parameter.kind != Kind::kTensor) return kScalars.at(static_cast<int>(parameter.kind));
  if (!parameter.type_source.empty()) return fmt::format("as `{}`", parameter.type_source);
  std::vector<std::string_view> names;
  if (parameter.types.has_act()) names.emplace_back("act");
  for (std::size_t index = 0; index < kFormats.size(); ++index) {
    if (parameter.types.names(static_cast<DType>(index))) names.push_back(kFormats.at(index).name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string shape_of(const Parameter& parameter) {
  if (parameter.kind != Kind::kTensor) return {};
  std::vector<std::string> extents;
  if (parameter.has_any_shape) extents.emplace_back("...");
  for (const Extent& extent : parameter.extents) extents.push_back(extent.text);
  if (parameter.may_lack_last_axis) extents.back() += "?";
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string manual_of(const Op& op) {
  const Schema& schema = op.schema;
  std::string text =
      fmt::format("## {}\n\n{}{}\n\n| Argument | Use | Type | Shape |\n|---|---|---|---|\n",
                  schema.name, schema.summary, schema.on_host ? " It runs on the host." : "");
  for (const Parameter& parameter : schema.parameters) text += row_of(parameter);
  std::vector<std::string> items;
  items.reserve(schema.axes.size());
  for (const Axis& axis : schema.axes) items.push_back(axis.name + " " + axis.noun);
  if (!items.empty()) text += fmt::format("\nAxes: {}.\n", fmt::join(items, ", "));
  text += fmt::format("\n{}\n", trimmed(schema.definition));
  if (!schema.conventions.empty())
    text += "\n| Convention | Values, the default first | Meaning |\n|---|---|---|\n";
  for (const Convention& convention : schema.conventions) {
    text += fmt::format("| `{}` | `{}` | {} |\n", convention.name,
                        fmt::join(convention.values, "`, `"), convention.meaning);
  }
  items.clear();
  for (const Production& shape : op.production) items.push_back(shape.name);
  if (!items.empty()) text += fmt::format("\nProduction shapes: {}.\n", fmt::join(items, "; "));
  return text;
}

std::string whole_manual() {
  std::string text =
      "# Ops\n\n"
      "This page is the output of `tightlane explain all`.\n\n"
      "`act` is float32, bfloat16 or float16, the same throughout a call, and `?` marks what may "
      "be absent.\n"
      "A dead element may hold any bits, and an element that a definition does not assign keeps "
      "its own. A\n"
      "wrong rank, shape or dtype is always invalid. A kernel that validates must reject invalid "
      "input; no\n"
      "kernel is given a call that breaks a precondition.\n\n"
      "## Which check applies to which op\n\n"
      "This is for a kernel that validates, takes a workspace and, if it samples, has its own "
      "random numbers.\n\n" +
      table_of_checks();
  for (const Op& op : all_ops()) text += "\n" + manual_of(op);
  text +=
      "\n# Scenarios\n\nA scenario runs when a kernel of one of its ops is checked; in-tree "
      "kernels stand in for the others.\n";
  for (const Scenario& scenario : all_scenarios()) {
    const Schema& schema = scenario.op.schema;
    text += "\n" + (scenario.roundings > 0 ? fmt::format("## {}\n\n{} {}\n", schema.name,
                                                         schema.summary, schema.definition)
                                           : manual_of(scenario.op));
    text += fmt::format("\nCheck `{}`, of `{}`.\n", scenario.check,
                        fmt::join(scenario.members, "`, `"));
  }
  return text;
}

}  // namespace tightlane
