// From the command line to a device, its modules and the kernels to run.
#pragma once

#include "cli/options.h"
#include "suites/worker.h"

namespace tightlane {

// The faulty copies that were built for a device.
std::vector<Module> defect_modules(const std::string& device);

// Throws if the device is absent, or if a source or a defect does not exist.
std::unique_ptr<Worker> start_worker(const Options& options);

// Throws if a glob matches nothing.
std::vector<Kernel> select_kernels(Worker& worker, const Options& options);

}  // namespace tightlane
