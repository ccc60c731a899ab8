#pragma once

#include "devices/device.h"

namespace tightlane {

// See `Device::with_sparse`. An access to a granule that no slab touches faults.
void with_sparse_memory(std::span<const Slabs> slabs, const std::function<void(std::byte*)>& work);

}  // namespace tightlane
