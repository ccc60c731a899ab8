// Joins a run's tallies with its findings, so that every format gives the same verdicts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/results.h"

namespace tightlane {

enum class Verdict : std::uint8_t { kPassed, kFailed, kNotRun };

struct CheckOutcome {
  CheckTally tally;
  std::vector<std::size_t> findings;  // Indices into Results::findings.

  Verdict verdict() const;
};

struct KernelOutcome {
  KernelResult result;
  std::vector<CheckOutcome> checks;

  Verdict verdict() const;
  // Tells the kernel from all others of the run: "my_conv (grouped_conv) [conv-mask-multiply]".
  std::string label() const;
};

// Every finding is in exactly one outcome. If its kernel or check has no tally, an empty one is
// added.
std::vector<KernelOutcome> kernel_outcomes(const Results& results);

std::int64_t total_cases(const Results& results);

}  // namespace tightlane
