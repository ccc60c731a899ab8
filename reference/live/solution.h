// An op's reference, used as a kernel.
#pragma once

#include "reference/live/arguments.h"

namespace tightlane {

struct Solution {
  std::string refusal;  // Why the call is invalid, if it is.
  Call outputs;         // Whole. An element that is not owed is as it was.
};

Solution solve(const Contract& contract, const LiveCall& live);

}  // namespace tightlane
