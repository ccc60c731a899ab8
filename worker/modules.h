#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "tightlane/op_abi.h"
#include "worker/serve.h"

namespace tightlane {

struct LoadedKernel {
  const TightlaneKernel* kernel;
  int module;
  std::span<std::uint8_t> branch_counters;  // Of its whole module; empty if not instrumented.
  std::array<void*, 3> states{};            // By `wire::State`.
};

struct LoadedOp {
  const TightlaneOp* op;
  int module;
};

struct Loaded {
  std::vector<LoadedKernel> kernels;
  std::vector<LoadedOp> ops;
};

// Modules stay loaded for the worker's life. Throws, naming the file, if one is not usable.
Loaded load_modules(std::span<const std::string> paths, std::string_view device,
                    const SourceLoader& load);

}  // namespace tightlane
