#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "reports/terminal.h"
#include "reports/text.h"

namespace tightlane {
namespace {

std::string line(int depth, std::string_view text) {
  return fmt::format("{:{}}{}\n", "", 2 * depth, printable(text));
}

std::string heading(const Finding& finding, const Results& results) {
  return line(0,
              fmt::format("{}  op {}  kernel {}{}  check {}  (device {}, seed {})",
                          finding.is_deployed ? "FAIL" : "NOT DEPLOYED", finding.op, finding.kernel,
                          finding.defect.empty() ? "" : "  defect " + finding.defect, finding.check,
                          results.device, results.seed));
}

std::string argument_lines(const ShownStep& step, int depth) {
  std::size_t name_width = 0;
  for (const ShownArgument& argument : step.arguments) {
    name_width = std::max(name_width, argument.name.size());
  }
  std::string text;
  for (const auto& [name, type, values] : step.arguments) {
    const std::string_view between = type.empty() || values.empty() ? "" : " = ";
    text += line(depth, fmt::format("{:{}}  {}{}{}", name, name_width, type, between, values));
  }
  return text;
}

std::string step_lines(const Finding& finding) {
  if (finding.steps.size() == 1 && finding.steps[0].action == "launch") {
    return argument_lines(finding.steps[0], 2);
  }
  std::string text;
  for (std::size_t index = 0; index < finding.steps.size(); ++index) {
    const ShownStep& step = finding.steps[index];
    const bool marked = finding.steps.size() > 1 && std::cmp_equal(index, finding.failing_step);
    std::string_view difference;
    if (index > 0) {
      difference = step.arguments.empty() ? ", as step 0" : ", as step 0 except";
    }
    text += line(2, fmt::format("Step {}: {}{}{}", index, step.action, difference,
                                marked ? "  <-- fails" : ""));
    text += argument_lines(step, 3);
  }
  return text;
}

std::string shrunk_case(const Finding& finding) {
  const bool shrank =
      !finding.original_size.empty() && finding.original_size != finding.shrunk_size;
  std::string text =
      line(1, shrank ? fmt::format("Shrunk case (from {}):", finding.original_size) : "Case:");
  if (!finding.shrunk_size.empty()) {
    text += line(2, finding.shrunk_size);
  }
  return text + step_lines(finding);
}

}  // namespace

std::string terminal_finding(const Finding& finding, const Results& results) {
  std::string text = heading(finding, results) + "\n" + line(1, finding.message);
  for (const std::string& detail : finding.details) {
    text += line(2, detail);
  }
  for (const std::string& hint : finding.hints) {
    text += line(1, hint);
  }
  if (!finding.steps.empty()) {
    text += "\n" + shrunk_case(finding);
  }
  if (!finding.replay_command.empty()) {
    text += "\n" + line(1, "Replay:") + line(2, finding.replay_command);
  }
  if (!finding.script_path.empty()) {
    text += line(1, "Script that shows it without Tightlane:") + line(2, finding.script_path);
  }
  return text;
}

}  // namespace tightlane
