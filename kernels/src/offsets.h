#pragma once

#include <cstdint>

#include "validator.h"

namespace tightlane::kernels {

// Checks that the `count` + 1 offsets in host memory start at 0 and never decrease.
template <class Offset>
void check_offsets(Validator& check, const char* name, const Offset* offsets, int64_t count) {
  check.require(offsets[0] == 0, "%s starts at %ld; expected 0", name, int64_t{offsets[0]});
  for (int64_t i = 1; i <= count; ++i) {
    check.require(offsets[i - 1] <= offsets[i], "%s decreases from %ld to %ld at entry %ld", name,
                  int64_t{offsets[i - 1]}, int64_t{offsets[i]}, i);
  }
}

}  // namespace tightlane::kernels
