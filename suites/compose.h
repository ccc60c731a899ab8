// Scenarios as kernels.
#pragma once

#include "suites/execute.h"

namespace tightlane {

// Enough kernels of each scenario that every chosen kernel that suits it is a member of one. The
// in-tree kernels of `available` stand in for the other members.
std::vector<Kernel> compose_scenarios(const std::vector<Kernel>& chosen,
                                      const std::vector<Kernel>& available);

// Makes a scenario's calls, one by one.
Outcome perform(Worker& worker, const Kernel& composite, const Case& script);

}  // namespace tightlane
