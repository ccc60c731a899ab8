#pragma once

#include "cli/options.h"
#include "core/results.h"
#include "suites/examiner.h"

namespace tightlane {

// Saves the case and any stand-alone script under `--out`, and gives the finding their paths and
// the command that replays it.
void store_finding(const Options& options, const Target& target, const Kernel& kernel,
                   const Failure& shrunk, Finding& finding);

}  // namespace tightlane
