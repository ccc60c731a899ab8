#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step captured = last_launch(twisted);
  Step replayed = captured;
  (random.one_in(2) ? captured : replayed).call = another_batch(captured.call, kernel, random);
  captured.action = Action::kCapture;
  replayed.action = Action::kReplay;
  twisted.steps.insert(twisted.steps.end(), {std::move(captured), std::move(replayed)});
  return true;
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps,
                             [](const Step& step) { return step.action == Action::kCapture; });
}

}  // namespace

const Check kReplay{.name = "replay",
                    .summary = "A graph captured with one batch gives another batch's result.",
                    .obstacle = why_not_capturable,
                    .twist = twist,
                    .explains = explains,
                    .is_separable = true};

}  // namespace tightlane
