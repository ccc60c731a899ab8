#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/selection.h"
#include "core/error.h"
#include "core/files.h"
#include "suites/check.h"

namespace tightlane {
namespace {

using Lines = std::vector<std::pair<std::string, std::string>>;

std::string state_of(const std::string& device) {
  std::string absence = why_not_built(device);
  if (absence.empty()) {
    Worker worker({.device = device});
    absence = worker.why_absent();
    if (absence.empty()) return "present: " + worker.device_name();
  }
  return "absent: " + absence;
}

std::string summary_of(const Kernel& kernel) {
  std::string summary = "op " + kernel.schema().name;
  for (const auto& [name, value] : kernel.declaration.conventions)
    summary += fmt::format(", {} {}", name, value);
  if (!kernel.module.defect.empty()) summary += ", defect " + kernel.module.defect;
  return summary;
}

Lines lines_for(const Options& options) {
  Lines lines;
  if (options.topic == "ops") {
    for (const Op& op : all_ops()) lines.emplace_back(op.schema.name, op.schema.summary);
  } else if (options.topic == "checks") {
    for (const Check* check : all_checks()) lines.emplace_back(check->name, check->summary);
  } else if (options.topic == "devices") {
    for (const std::string& device : kDevices) lines.emplace_back(device, state_of(device));
  } else if (options.topic == "defects") {
    for (Module module : defect_modules("cpu")) {
      const std::string summary = read_file(module.path.replace_extension(".txt"));
      lines.emplace_back(module.defect, summary.substr(0, summary.find('\n')));
    }
  } else {
    for (const Kernel& kernel : select_kernels(*start_worker(options), options)) {
      lines.emplace_back(kernel.name, summary_of(kernel));
    }
  }
  return lines;
}

}  // namespace

int run_list(const Options& options) {
  const Lines lines = lines_for(options);
  std::size_t width = 0;
  for (const auto& [name, rest] : lines) width = std::max(width, name.size());
  for (const auto& [name, rest] : lines) fmt::print("{:{}}  {}\n", name, width, rest);
  if (std::fflush(stdout) != 0) throw Error("cannot write the list: {}", std::strerror(errno));
  return 0;
}

}  // namespace tightlane
