#pragma once

#include "suites/execute.h"
#include "suites/mismatch.h"

namespace tightlane {

struct Verdict {
  std::optional<Mismatch> mismatch;
  std::optional<std::string> refusal;  // Of a valid step: neither a pass nor a failure.
  Accuracy accuracy;
};

// Every step must be admitted for the kernel.
Verdict judge(const Kernel& kernel, const Case& judged, const Outcome& outcome);

// Holds a golden case's stored outputs to the reference, under the case's own conventions.
std::optional<Mismatch> judge_stored_outputs(const Case& golden);

}  // namespace tightlane
