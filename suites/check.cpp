#include "suites/check.h"

#include <algorithm>

#include "core/error.h"
#include "core/nearest.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

constexpr std::array kChecks{&kSignature, &kValues,    &kFootprint, &kSpecials,     &kPadding,
                             &kPoison,    &kIsolation, &kRepeat,    &kLayout,       &kWorkspace,
                             &kReplay,    &kStream,    &kFar,       &kDistribution, &kReject,
                             &kSplit,     &kSequence,  &kCrash};

// When several twists survive shrinking, the one that says most about the fault names it.
constexpr std::array kByPrecedence{&kSignature, &kReject,    &kDistribution, &kStream, &kReplay,
                                   &kWorkspace, &kRepeat,    &kFar,          &kLayout, &kPadding,
                                   &kPoison,    &kIsolation, &kSpecials,     &kCrash,  &kFootprint};

}  // namespace

Evidence::Evidence(const Kernel& kernel, const Case& shrunk, const Mismatch& first)
    : declaration(kernel.declaration), failing(shrunk), mismatch(first) {
  for (const Step& step : shrunk.steps) {
    const BoundCall bound(kernel.contract, step.call);
    if (validate(bound).standing == Standing::kValid) {
      valid_steps.push_back({&step, bound, run_reference(bound)});
    }
  }
}

std::span<const Check* const> all_checks() { return kChecks; }

int check_index(std::string_view name) {
  const auto* found = std::ranges::find(kChecks, name, &Check::name);
  if (found == kChecks.end())
    throw Error("`{}` is not a check{}", name, suggestion(name, kChecks, &Check::name));
  return static_cast<int>(found - kChecks.begin());
}

const Check& check_that_explains(const Evidence& evidence, bool is_minimal, bool recurs) {
  if (evidence.mismatch.concerns_refusal()) return kReject;
  for (const Check* check : kByPrecedence) {
    const bool goes_by_symptom =
        check->twist == nullptr || check == &kDistribution || (check == &kFar && recurs);
    if ((is_minimal || goes_by_symptom) && check->explains(evidence)) return *check;
  }
  return evidence.mismatch.symptom == Symptom::kDiffers ? kRepeat : kValues;
}

}  // namespace tightlane
