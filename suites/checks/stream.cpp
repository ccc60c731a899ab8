#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step late = last_launch(twisted);
  late.action = Action::kLate;
  twisted.steps.push_back(late);
  if (random.one_in(2)) {
    late.action = Action::kOverlap;
    late.call = another_batch(late.call, kernel, random);
    twisted.steps.push_back(std::move(late));
  }
  return true;
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps,
                             [](const Step& step) { return step.action == Action::kLate; });
}

}  // namespace

const Check kStream{
    .name = "stream",
    .summary =
        "Inputs that arrive late on the caller's stream, and two calls that overlap, "
        "give the right result.",
    .obstacle = why_no_stream,
    .twist = twist,
    .explains = explains,
    .is_separable = true};

}  // namespace tightlane
