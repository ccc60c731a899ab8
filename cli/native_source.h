// A SOURCE in C, C++, CUDA or HIP, or a module built from one.
#pragma once

#include "cli/options.h"
#include "suites/kernel.h"

namespace tightlane {

// The devices that `--device auto` tries for these sources, the best first. Throws if none suits
// all.
std::vector<std::string> devices_suited_to(const Options& options);

// Builds it unless the cache has it. `architecture` is the GPU's, or empty.
Module compiled_module(const std::filesystem::path& source, const Options& options,
                       const std::string& device, const std::string& architecture);

// The options that built it, as the words of a command.
std::vector<std::string> build_arguments(const Recipe& recipe);

}  // namespace tightlane
