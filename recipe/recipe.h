// Builds source files into a module for a device, through a cache.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tightlane {

struct Recipe {
  // Sources, objects and libraries. The linker takes from the device's kernel library only what
  // these do not define, so a patched copy of one of its sources replaces the original.
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> include_directories;
  std::vector<std::string> defines;
  std::vector<std::string> flags;  // For the compiler.
  std::vector<std::filesystem::path> library_directories;
  std::vector<std::string> libraries;

  std::string device;
  std::string architecture;  // Of a GPU: "sm_90" or "gfx942".
};

// Whether its name ends as a C, C++, CUDA or HIP source's does.
bool is_compiled(const std::filesystem::path& file);

// The module's path in the cache. Any number of processes may ask for the same one at once.
// Throws with the compiler's own words if it cannot be built.
std::filesystem::path build_module(const Recipe& recipe);

}  // namespace tightlane
