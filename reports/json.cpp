#include "reports/json.h"

#include <array>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

#include "reports/outcomes.h"
#include "reports/terminal.h"

namespace tightlane {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

// In the order of the enumerators.
constexpr std::array kVerdictNames = {"passed", "failed", "not_run"};
constexpr std::array kCellStateNames = {"conforms", "wrong",     "unwritten",
                                        "stray",    "untouched", "unspecified"};

const char* name_of(Verdict verdict) { return kVerdictNames.at(static_cast<std::size_t>(verdict)); }

Json real(double value) {
  if (std::isnan(value)) {
    return "nan";
  }
  if (std::isinf(value)) {
    return value > 0 ? "inf" : "-inf";
  }
  return value;
}

template <typename Item, typename Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

// An array a field: a window has thousands of cells, and keys would be most of the file.
Json cells_json(const std::vector<Cell>& cells) {
  const auto reals = [&](double Cell::* field) {
    return array_of(cells, [&](const Cell& cell) { return real(cell.*field); });
  };
  const auto state = [](const Cell& cell) {
    return kCellStateNames.at(static_cast<std::size_t>(cell.state));
  };
  return {{"state", array_of(cells, state)},
          {"expected", reals(&Cell::expected)},
          {"got", reals(&Cell::got)},
          {"error_over_bound", reals(&Cell::error_over_bound)}};
}

Json row_json(const HeatMapRow& row) { return {{"label", row.label}, {"owner", row.owner}}; }

Json heat_map_json(const HeatMap& map) {
  return {{"argument", map.argument},
          {"column_axis", map.column_axis},
          {"first_column", map.first_column},
          {"columns", map.columns},
          {"total_rows", map.total_rows},
          {"total_columns", map.total_columns},
          {"rows", array_of(map.rows, row_json)},
          {"cells", cells_json(map.cells)}};
}

Json argument_json(const ShownArgument& argument) {
  return {{"name", argument.name}, {"type", argument.type}, {"values", argument.values}};
}

Json step_json(const ShownStep& step) {
  return {{"action", step.action}, {"arguments", array_of(step.arguments, argument_json)}};
}

Json finding_json(const Results& results, const Finding& finding) {
  return {{"op", finding.op},
          {"kernel", finding.kernel},
          {"defect", finding.defect},
          {"check", finding.check},
          {"message", finding.message},
          {"case", finding.case_path},
          {"replay_command", finding.replay_command},
          {"script", finding.script_path},
          {"text", terminal_finding(finding, results)},
          {"details", finding.details},
          {"hints", finding.hints},
          {"original_size", finding.original_size},
          {"shrunk_size", finding.shrunk_size},
          {"steps", array_of(finding.steps, step_json)},
          {"failing_step", finding.failing_step},
          {"heat_map", finding.heat_map ? heat_map_json(*finding.heat_map) : Json()}};
}

Json check_json(const CheckOutcome& check) {
  return {{"check", check.tally.check},
          {"verdict", name_of(check.verdict())},
          {"cases", check.tally.cases},
          {"not_run_because", check.tally.not_run_because},
          {"findings", check.findings}};
}

Json kernel_json(const KernelOutcome& kernel) {
  const KernelResult& result = kernel.result;
  return {{"op", result.op},
          {"kernel", result.kernel},
          {"defect", result.defect},
          {"verdict", name_of(kernel.verdict())},
          {"cases", result.cases},
          {"production_cases", result.production_cases},
          {"failing_cases", result.failing_cases},
          {"refusals", result.refusals},
          {"owed_elements", result.owed_elements},
          {"judged_elements", result.judged_elements},
          {"sharp_elements", result.sharp_elements},
          {"worst_error_over_bound", real(result.worst_error_over_bound)},
          {"checks", array_of(kernel.checks, check_json)}};
}

}  // namespace

std::string results_json(const Results& results) {
  const auto finding = std::bind_front(finding_json, std::cref(results));
  const Json document = {{"format", kFormat},
                         {"command", results.command},
                         {"device", results.device},
                         {"device_name", results.device_name},
                         // A string, because JavaScript and jq round integers past 2^53.
                         {"seed", std::to_string(results.seed)},
                         {"cases", total_cases(results)},
                         {"seconds", real(results.seconds)},
                         {"findings", array_of(results.findings, finding)},
                         {"undeployed_findings", array_of(results.undeployed_findings, finding)},
                         {"kernels", array_of(kernel_outcomes(results), kernel_json)}};
  return document.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tightlane
