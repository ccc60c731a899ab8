// Plain text for a terminal or a CI log. Each result ends with a newline.
#pragma once

#include <string>

#include "core/results.h"

namespace tightlane {

// Reads only the device and seed of `results`, so a finding can be printed as soon as it is made.
std::string terminal_finding(const Finding& finding, const Results& results);

// A line a kernel, the checks that did not run, and the totals.
std::string terminal_summary(const Results& results);

}  // namespace tightlane
