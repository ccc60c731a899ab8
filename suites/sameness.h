// The one relation between runs: equal reads give equal bits. A twist only has to add a step that
// leaves some request's reads alone, and a shrunk or captured case needs no record of how it arose.
#pragma once

#include "reference/fates.h"
#include "suites/image.h"
#include "suites/kernel.h"
#include "suites/mismatch.h"

namespace tightlane {

struct JudgedStep {
  int index;
  const Step* step;
  Observation observation;
  Ownership ownership;
};

// A batch-invariant kernel owes this to each request, whatever else is in the batch. One that is
// only deterministic owes it when the whole batch is the same.
std::optional<Mismatch> first_difference(const Kernel& kernel, std::span<const JudgedStep> steps);

}  // namespace tightlane
