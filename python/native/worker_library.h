// The worker of one device, which is loaded once the device is known.
#pragma once

#include <string>

#include "worker/serve.h"

// The library's function of this name.
#define TIGHTLANE_FROM_WORKER(name) \
  reinterpret_cast<decltype(&(name))>(::tightlane::worker_symbol(#name))

namespace tightlane {

void open_worker_library(const std::string& path);
void* worker_symbol(const char* name);

}  // namespace tightlane
