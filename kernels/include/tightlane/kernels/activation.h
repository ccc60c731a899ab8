#pragma once

#include <cstdint>

namespace tightlane::kernels {

enum class Activation : uint8_t { kNone, kSilu };

}  // namespace tightlane::kernels
