// Times kernels at their production shapes.
#pragma once

#include "suites/worker.h"

namespace tightlane {

struct Timing {
  std::int64_t requests;
  std::int64_t bytes;  // Live elements read and owed elements written, each once.
  double seconds;
};

// Bytes read and written a second by a large copy within the device.
double copy_ceiling(Worker& worker, const Kernel& any);

Timing time_kernel(Worker& worker, const Kernel& kernel, const Production& shape);

}  // namespace tightlane
