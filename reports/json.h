#pragma once

#include <string>

#include "core/results.h"

namespace tightlane {

// The contents of results.json, as docs/reports.md describes them.
std::string results_json(const Results& results);

}  // namespace tightlane
