// Runs and judges cases, and pins each failure in a batch to the case that has it.
#pragma once

#include "suites/judge.h"

namespace tightlane {

// All that a finding is written from, so that one that never recurs can still be shown.
struct Failure {
  Case failing;
  Outcome outcome;
  Mismatch mismatch;
  bool recurs = true;
  bool is_minimal = false;        // No edit that the shrinker knows leaves it failing.
  std::vector<Step> batch_steps;  // Of all the cases that it first ran with.
};

struct Examination {
  Verdict verdict;
  std::optional<Failure> failure;
};

Examination examine(Worker& worker, const Kernel& kernel, const Case& alone);

// A worker is slow to restart, so the results stop short after a hang or a second crash.
std::vector<Examination> examine(Worker& worker, const Kernel& kernel, std::span<const Case> batch);

}  // namespace tightlane
