// Turns a live call into a case; see docs/capture.md.
#pragma once

#include "reference/live/arguments.h"

namespace tightlane {

// Throws unless the call is valid and within the limits. `aliased` gives the input that each
// output which the call leaves out overwrites, if any.
Case capture(const Contract& contract, const LiveCall& live,
             const ByArgument<std::string>& aliased = {});

}  // namespace tightlane
