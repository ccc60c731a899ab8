#pragma once

#include <filesystem>

#include "core/results.h"

namespace tightlane {

// Writes results.json, junit.xml and report.html, each atomically, making `directory` if it is
// missing. Throws if one cannot be written.
void write_reports(const Results& results, const std::filesystem::path& directory);

// So that a run that is killed leaves no earlier verdict behind.
void remove_reports(const std::filesystem::path& directory);

}  // namespace tightlane
