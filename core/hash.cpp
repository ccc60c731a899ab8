#include "core/hash.h"

// Debian's archive cannot go into a shared library.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tightlane {

Hash& Hash::add(std::span<const std::byte> bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

}  // namespace tightlane
