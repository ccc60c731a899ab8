#pragma once

#include <span>
#include <string>
#include <vector>

#include "tightlane/abi.h"

namespace tightlane {

struct LoadedKernel {
  const TightlaneKernel* kernel;
  int module;
  std::span<std::uint8_t> branch_counters;  // Of its whole module; empty if not instrumented.
};

// Modules stay loaded for the worker's life. Throws, naming the file, if one is not usable.
std::vector<LoadedKernel> load_modules(std::span<const std::string> paths, std::string_view device);

}  // namespace tightlane
