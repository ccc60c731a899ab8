#pragma once

#include "devices/device.h"
#include "worker/modules.h"

namespace tightlane {

// Executes the commands in `control` with one upload and one download, and fills in their results.
void run_batch(wire::Control& control, std::byte* data, const LoadedKernel& kernel, Device& device,
               DLDeviceType device_type);

}  // namespace tightlane
