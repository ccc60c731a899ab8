#pragma once

#include <vector>

#include "tightlane/op_abi.h"

namespace tightlane {

// Every op that Python has declared so far, behind the C ABI.
std::vector<TightlaneOp> python_ops();

}  // namespace tightlane
