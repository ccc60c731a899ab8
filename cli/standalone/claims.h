// What a script can assert of a step: the fates that the kernel missed, one element each.
#pragma once

#include "reference/fates.h"
#include "suites/examiner.h"

namespace tightlane::standalone {

struct Claim {
  int argument = 0;
  std::int64_t element = 0;
  // The element has one of these codes. With none, it is from `least` to `most`.
  std::vector<Code> codes;
  double least = 0;
  double most = 0;
  bool may_be_nan = false;
};

// Draws from one distribution, of which a kernel gives `values` too often.
struct Excess {
  int argument = 0;
  std::vector<std::int64_t> elements;
  std::vector<Code> values;
  double due = 0;    // Their share of the draws.
  double limit = 0;  // A sound kernel passes it but once in 1e9 runs.
};

struct Claims {
  // The first few that are wrong. If the kernel left no result, the last few that it owes. Only
  // the finding's own, or none, where fates depend on the kernel's other outputs.
  std::vector<Claim> elements;
  std::optional<Span> broken_row;
  std::optional<Excess> excess;
};

// The failing step's call must be valid.
Claims claims_of(const Kernel& kernel, const Failure& failure);

}  // namespace tightlane::standalone
