// These two are scenarios, not twists: see reference/scenario.h.
#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

bool takes_part(const Kernel& kernel, std::string_view check) {
  if (kernel.scenario != nullptr) return kernel.scenario->check == check;
  return std::ranges::any_of(all_scenarios(), [&](const Scenario& scenario) {
    return scenario.check == check &&
           std::ranges::count(scenario.members, kernel.schema().name) > 0;
  });
}

}  // namespace

const Check kSplit{
    .name = "split",
    .summary = "A call in chunks, or sharded and merged, gives the result of the whole.",
    .obstacle = [](const Kernel& kernel) -> std::string_view {
      return takes_part(kernel, "split")
                 ? ""
                 : "no engine divides a request's work in this op over calls";
    },
    .is_scenario = true};

const Check kSequence{
    .name = "sequence",
    .summary = "Ops chained over one pool, under graph replay, follow a plain per-request model.",
    .obstacle = [](const Kernel& kernel) -> std::string_view {
      return takes_part(kernel, "sequence") ? "" : "no scenario chains this op";
    },
    .is_scenario = true};

}  // namespace tightlane
