#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

std::string_view obstacle(const Kernel& kernel) {
  if (!kernel.declaration.takes("workspace")) return "the kernel takes no workspace";
  return kernel.declaration.workspace_zeroed == Zeroed::kEachCall
             ? "the kernel's workspace is zeroed for each call"
             : "";
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step step = twisted.steps.back();
  step.workspace = random.pick({0xFF, 0xFF, 0x7B, 0x01});
  if (kernel.declaration.workspace_zeroed == Zeroed::kOnce || random.one_in(3)) {
    step.call = another_batch(step.call, kernel, random);
    step.workspace = kLeftOver;
  }
  twisted.steps.push_back(std::move(step));
  return true;
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps,
                             [](const Step& step) { return step.workspace != 0; });
}

}  // namespace

const Check kWorkspace{"workspace",
                       "Scratch memory that is dirty, or left by another call, changes nothing.",
                       obstacle, twist, explains};

}  // namespace tightlane
