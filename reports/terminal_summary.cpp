#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "reports/outcomes.h"
#include "reports/terminal.h"
#include "reports/text.h"

namespace tightlane {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMostKernelsNamed = 3;

std::string_view verdict_word(Verdict verdict) {
  constexpr std::array kWords = {"pass", "FAIL", "not run"};
  return kWords.at(static_cast<std::size_t>(verdict));
}

// Rounded down, so that 100% means every element.
std::string judged_share(const KernelResult& result) {
  if (result.owed_elements == 0) {
    return "-";
  }
  const double share =
      static_cast<double>(result.judged_elements) / static_cast<double>(result.owed_elements);
  return fmt::format("{:.1f}%", std::floor(1000 * share) / 10);
}

std::string worst_error(const KernelResult& result) {
  const bool any_passed = result.cases > result.failing_cases;
  return any_passed ? fmt::format("{:.3f}", result.worst_error_over_bound) : "-";
}

// The one reason for which none of its checks ran, if there is one.
std::string why_not_started(const KernelOutcome& kernel) {
  if (kernel.checks.size() < 2) return {};
  const std::string& reason = kernel.checks.front().tally.not_run_because;
  const auto shares_it = [&](const CheckOutcome& check) {
    return check.tally.not_run_because == reason;
  };
  return kernel.verdict() == Verdict::kNotRun && std::ranges::all_of(kernel.checks, shares_it)
             ? reason
             : "";
}

std::string remarks(const KernelOutcome& kernel) {
  std::string text = why_not_started(kernel);
  if (kernel.result.refusals.contains(text)) text.clear();
  if (!text.empty()) text.insert(0, "  ");
  for (const CheckOutcome& check : kernel.checks) {
    if (check.verdict() == Verdict::kFailed) {
      text += (text.empty() ? "  fails " : ", ") + check.tally.check;
    }
  }
  for (const auto& [cause, count] : kernel.result.refusals) {
    text += fmt::format("{} {} refused: {}", text.empty() ? " " : ";", count, cause);
  }
  return printable(text);
}

std::string kernel_table(const std::vector<KernelOutcome>& kernels) {
  std::size_t label_width = std::string_view("kernel").size();
  for (const KernelOutcome& kernel : kernels) {
    label_width = std::max(label_width, printable(kernel.label()).size());
  }
  constexpr std::string_view kRow = "{:7}  {:{}}  {:>9}  {:>6}  {:>11}{}\n";
  std::string text =
      fmt::format(kRow, "verdict", "kernel", label_width, "cases", "judged", "error/bound", "");
  for (const KernelOutcome& kernel : kernels) {
    text += fmt::format(kRow, verdict_word(kernel.verdict()), printable(kernel.label()),
                        label_width, kernel.result.cases, judged_share(kernel.result),
                        worst_error(kernel.result), remarks(kernel));
  }
  return text;
}

std::string which_kernels(const Names& labels, std::size_t total) {
  if (labels.size() == total) {
    return "";
  }
  if (labels.size() > kMostKernelsNamed) {
    return fmt::format(" on {} of {} kernels", labels.size(), total);
  }
  return fmt::format(" on {}", fmt::join(labels, ", "));
}

// Checks that the same kernels miss for the same reason share a line.
std::string checks_not_run(const std::vector<KernelOutcome>& kernels) {
  std::map<std::pair<std::string, std::string>, Names> kernels_by_reason_and_check;
  for (const KernelOutcome& kernel : kernels) {
    for (const CheckOutcome& check : kernel.checks) {
      if (check.verdict() == Verdict::kNotRun && why_not_started(kernel).empty()) {
        kernels_by_reason_and_check[{check.tally.not_run_because, check.tally.check}].push_back(
            kernel.label());
      }
    }
  }
  std::map<std::pair<std::string, Names>, Names> checks_by_reason_and_kernels;
  for (const auto& [key, labels] : kernels_by_reason_and_check) {
    checks_by_reason_and_kernels[{key.first, labels}].push_back(key.second);
  }
  std::string text;
  for (const auto& [key, checks] : checks_by_reason_and_kernels) {
    const auto& [reason, labels] = key;
    text += printable(fmt::format("  {}{}: {}", fmt::join(checks, ", "),
                                  which_kernels(labels, kernels.size()), reason));
    text += '\n';
  }
  return text.empty() ? "" : "\nChecks not run:\n" + text;
}

std::string undeployed(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings)
    text +=
        printable(fmt::format("  {}, {}: {}", finding.kernel, finding.check, finding.shrunk_size)) +
        '\n';
  return text.empty()
             ? ""
             : "\nFindings outside the deployed sizes, which do not fail the run:\n" + text;
}

std::string totals(const Results& results, std::int64_t kernels) {
  const std::int64_t cases = total_cases(results);
  const double rate = results.seconds > 0 ? static_cast<double>(cases) / results.seconds : 0;
  return fmt::format("{}, {} in {:.1f} s ({:.0f} cases/s), {}\n", counted(kernels, "kernel"),
                     counted(cases, "case"), results.seconds, rate,
                     counted(std::ssize(results.findings), "finding"));
}

}  // namespace

std::string terminal_summary(const Results& results) {
  const std::vector<KernelOutcome> kernels = kernel_outcomes(results);
  return kernel_table(kernels) + checks_not_run(kernels) + undeployed(results.undeployed_findings) +
         "\n" + totals(results, std::ssize(kernels));
}

}  // namespace tightlane
