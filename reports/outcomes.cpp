#include "reports/outcomes.h"

#include <algorithm>

namespace tightlane {
namespace {

Verdict verdict_of(bool failed, std::int64_t cases) {
  if (failed) {
    return Verdict::kFailed;
  }
  return cases > 0 ? Verdict::kPassed : Verdict::kNotRun;
}

KernelOutcome& kernel_of(const Finding& finding, std::vector<KernelOutcome>& kernels) {
  for (KernelOutcome& kernel : kernels) {
    const KernelResult& result = kernel.result;
    if (result.op == finding.op && result.kernel == finding.kernel &&
        result.defect == finding.defect) {
      return kernel;
    }
  }
  return kernels.emplace_back(KernelOutcome{
      .result = {.op = finding.op, .kernel = finding.kernel, .defect = finding.defect}});
}

CheckOutcome& check_of(const Finding& finding, std::vector<CheckOutcome>& checks) {
  for (CheckOutcome& check : checks) {
    if (check.tally.check == finding.check) {
      return check;
    }
  }
  return checks.emplace_back(CheckOutcome{.tally = {.check = finding.check}});
}

}  // namespace

Verdict CheckOutcome::verdict() const { return verdict_of(!findings.empty(), tally.cases); }

Verdict KernelOutcome::verdict() const {
  const bool has_finding = std::ranges::any_of(
      checks, [](const CheckOutcome& check) { return check.verdict() == Verdict::kFailed; });
  return verdict_of(has_finding || result.failing_cases > 0, result.cases);
}

std::string KernelOutcome::label() const {
  std::string text = result.kernel;
  if (result.op != result.kernel) {
    text += " (" + result.op + ")";
  }
  if (!result.defect.empty()) {
    text += " [" + result.defect + "]";
  }
  return text;
}

std::vector<KernelOutcome> kernel_outcomes(const Results& results) {
  std::vector<KernelOutcome> kernels;
  for (const KernelResult& result : results.kernels) {
    KernelOutcome& kernel = kernels.emplace_back(KernelOutcome{.result = result});
    for (const CheckTally& tally : result.checks) {
      kernel.checks.push_back({.tally = tally});
    }
  }
  for (std::size_t index = 0; index < results.findings.size(); ++index) {
    const Finding& finding = results.findings[index];
    check_of(finding, kernel_of(finding, kernels).checks).findings.push_back(index);
  }
  return kernels;
}

std::int64_t total_cases(const Results& results) {
  std::int64_t cases = 0;
  for (const KernelResult& kernel : results.kernels) {
    cases += kernel.cases;
  }
  return cases;
}

}  // namespace tightlane
