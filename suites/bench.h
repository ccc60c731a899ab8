// Times kernels at their production shapes.
#pragma once

#include "suites/worker.h"

namespace tightlane {

struct Workload {
  Step step;
  std::int64_t requests;
  std::int64_t bytes;  // Live elements read and owed elements written, each once.
};

// Slow, since the reference finds what is live. It needs no worker.
Workload workload_of(const Kernel& kernel, const Production& shape, bool on_gpu);

// Bytes read and written a second by a large copy within the device.
double copy_ceiling(Worker& worker, const Kernel& any);

double seconds_for(Worker& worker, const Kernel& kernel, const Workload& workload);

}  // namespace tightlane
