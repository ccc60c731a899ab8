#pragma once

#include <cstdint>

namespace tightlane::kernels {

// kNone asks a store for a copy in the source's own dtype.
enum class Fp8Format : uint8_t { kNone, kE4m3fn, kE4m3fnuz, kE5m2, kE5m2fnuz };

}  // namespace tightlane::kernels
