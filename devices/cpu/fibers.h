// Runs a grid on the CPU: blocks one after another, and a fiber for each thread that has to wait.
#pragma once

#include <cstdint>
#include <string>

#include "tightlane/cpu_executor.h"

namespace tightlane::cpu {

// Null, or why a GPU would refuse the launch.
const char* launch_error(const TightlaneCpuLaunch& launch);

// Schedule 0 runs blocks and threads in order; any other seeds a shuffle of both.
void run_grid(const TightlaneCpuLaunch& launch, std::uint64_t schedule);

// "thread (3, 0, 0) of block (1, 0, 0)", or "host code".
std::string running_thread();

}  // namespace tightlane::cpu
