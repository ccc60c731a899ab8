// Scenarios as kernels.
#pragma once

#include "suites/execute.h"

namespace tightlane {

// A kernel for each scenario that involves a chosen kernel, once for each module that such kernels
// come from. `available` supplies the other members.
std::vector<Kernel> compose_scenarios(const std::vector<Kernel>& chosen,
                                      const std::vector<Kernel>& available);

// Makes a scenario's calls, one by one.
Outcome perform(Worker& worker, const Kernel& composite, const Case& script);

}  // namespace tightlane
