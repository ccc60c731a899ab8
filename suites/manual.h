// An op's contract as Markdown, from its declarations.
#pragma once

#include "suites/kernel.h"

namespace tightlane {

std::string type_of(const Parameter& parameter);   // "act, float32"
std::string shape_of(const Parameter& parameter);  // "[N, D]"; empty for a scalar.

std::string manual_of(const Op& op);

// Every op and scenario, after a table of the checks that apply to each op.
std::string whole_manual();

}  // namespace tightlane
