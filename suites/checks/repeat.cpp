#include "suites/checks/checks.h"

namespace tightlane {
namespace {

bool twist(Case& twisted, const Kernel& /*kernel*/, Random& random) {
  Step again = twisted.steps.back();
  again.schedule = random.next() >> 32;
  twisted.steps.push_back(std::move(again));
  return true;
}

bool explains(const Evidence& evidence) {
  const Step& step = evidence.failing.steps[evidence.mismatch.step];
  if (step.schedule != 0) return true;
  const Step& other = evidence.failing.steps[evidence.mismatch.other_step];
  return &other != &step && other.call == step.call && other.dead_fill == step.dead_fill;
}

}  // namespace

const Check kRepeat{
    "repeat",
    "Under another schedule the result is the same, bit for bit if declared deterministic.",
    nullptr, twist, explains};

}  // namespace tightlane
