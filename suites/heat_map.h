#pragma once

#include "core/results.h"
#include "suites/examiner.h"

namespace tightlane {

// Of the tensor at fault, or else of the first output. Nothing if the kernel left no output.
std::optional<HeatMap> heat_map_of(const Kernel& kernel, const Failure& failure);

}  // namespace tightlane
