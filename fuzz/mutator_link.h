// What a fuzz driver shares with the process that runs libFuzzer. That process only proposes
// choices: libFuzzer never returns, and it would end the run at the first crash.
#pragma once

#include <array>

#include "core/protocol.h"
#include "reference/choices.h"

namespace tightlane {

inline constexpr int kCaseFeatures = 4096;
using Counters = std::array<std::uint8_t, wire::kCoverageBytes + kCaseFeatures>;

struct MutatorLink {
  std::array<std::uint8_t, kChoiceBytes> choices;
  bool is_dictated;  // By the driver: the next mutation must give `choices`.
  Counters counters;
};

}  // namespace tightlane
