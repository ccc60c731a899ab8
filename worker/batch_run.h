#pragma once

#include "worker/allocations.h"
#include "worker/modules.h"

namespace tightlane {

// Where kernels run.
struct Place {
  Place(std::unique_ptr<Device> opened, DLDeviceType of_type)
      : device(std::move(opened)), type(of_type), allocations(*device) {}

  std::unique_ptr<Device> device;
  DLDeviceType type;
  Allocations allocations;
};

// Executes the commands in `control` with one upload and one download, and fills in their results.
void run_batch(wire::Control& control, std::byte* data, LoadedKernel& kernel, Place& place);

}  // namespace tightlane
