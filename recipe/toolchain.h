// The commands that compile and link for each device.
#pragma once

#include "recipe/command.h"
#include "recipe/recipe.h"

namespace tightlane {

class Toolchain {
 public:
  // Throws if the device's compiler is missing. The recipe must outlive it.
  explicit Toolchain(const Recipe& recipe);

  const std::string& compiler() const { return compiler_; }
  // Tightlane's own kernels, with the few functions that the portable headers call.
  std::filesystem::path kernel_library() const;

  // Neither names an output.
  Words compile(const std::filesystem::path& source) const;
  Words link(const std::vector<std::filesystem::path>& inputs) const;

 private:
  Words language_flags(const std::filesystem::path& source) const;
  Words device_flags() const;
  Words checked(Words words) const;

  const Recipe& recipe_;
  std::string compiler_;
};

}  // namespace tightlane
