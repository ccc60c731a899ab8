#pragma once

#include <vector>

#include "core/dtype.h"

namespace tightlane {

// Values that a person would find simpler, simplest first. Each is strictly simpler, so following
// them ends: 0, 1, few significant bits, an exponent near 0, any finite value, an infinity, NaN.
std::vector<Code> simpler_codes(DType dtype, Code code);

}  // namespace tightlane
