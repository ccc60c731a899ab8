#pragma once

#include <string>

#include "core/results.h"

namespace tightlane {

// The contents of junit.xml: a suite a kernel, a test case a check.
std::string junit_xml(const Results& results);

}  // namespace tightlane
