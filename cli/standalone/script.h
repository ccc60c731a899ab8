// A Python program that shows a finding without Tightlane; see docs/scripts.md.
#pragma once

#include "core/results.h"
#include "suites/examiner.h"

namespace tightlane {

struct Script {
  std::string text;
  std::string why_not;  // Both are empty for a kernel that is not in Python.
};

Script standalone_script(const Target& target, const Kernel& kernel, const Failure& shrunk,
                         const Finding& finding);

}  // namespace tightlane
