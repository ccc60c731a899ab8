#pragma once

#include <filesystem>

#include "core/results.h"

namespace tightlane {

// Writes results.json, junit.xml and report.html, each atomically, making `directory` if it is
// missing. Throws if one cannot be written.
void write_reports(const Results& results, const std::filesystem::path& directory);

}  // namespace tightlane
