// The stored form of a case; see docs/case-files.md.
#pragma once

#include <filesystem>

#include "core/case.h"

namespace tightlane {

inline constexpr std::string_view kCaseExtension = ".safetensors";

// Raise this when the same choices come to draw another case: stored ones are then ignored.
inline constexpr int kGeneratorVersion = 3;

void save_case(const Case& saved, const std::filesystem::path& path);

// Checks the file's structure. Whether the case suits its op is for `validate` to say.
Case load_case(const std::filesystem::path& path);

}  // namespace tightlane
