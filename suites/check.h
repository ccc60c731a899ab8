// A check is one way in which a kernel can be wrong. It never judges: it twists a case so that the
// fault can show, and recognises a shrunk case that still needs the twist.
#pragma once

#include <bitset>

#include "core/random.h"
#include "reference/fates.h"
#include "suites/kernel.h"
#include "suites/mismatch.h"

namespace tightlane {

// A shrunk failing case: whatever is unusual in it is there because the failure needs it.
struct Evidence {
  Evidence(const Kernel& kernel, const Case& shrunk, const Mismatch& first);

  struct ValidStep {
    const Step* step;
    BoundCall bound;
    Ownership ownership;
  };

  const Declaration& declaration;
  const Case& failing;
  const Mismatch& mismatch;
  std::vector<ValidStep> valid_steps;
};

struct Check {
  std::string_view name;
  std::string_view summary;
  // Why it cannot apply to a kernel, or nothing. Null if it always applies.
  std::string_view (*obstacle)(const Kernel&) = nullptr;
  // Returns whether the case gave it a hold. Null if every case is judged for this check.
  bool (*twist)(Case&, const Kernel&, Random&) = nullptr;
  bool (*explains)(const Evidence&) = nullptr;

  // A twist too slow for a share of all cases. It gets a few, drawn within this budget for their
  // sizes.
  struct Heavy {
    bool (*twist)(Case&, const Kernel&, Random&) = nullptr;
    int trials = 0;
    double budget = 0;
  } heavy;
  bool is_scenario = false;
  bool changes_strides = false;
  // No case without the twist has its faults, so after a finding the run can go on without it.
  bool is_separable = false;

  // A scenario's check runs on the scenario, and every other on a kernel itself.
  bool runs_on(const Kernel& kernel) const { return is_scenario == (kernel.scenario != nullptr); }
  std::string_view obstacle_for(const Kernel& kernel) const {
    return obstacle != nullptr ? obstacle(kernel) : std::string_view();
  }
};

inline constexpr std::string_view kNoScenario =
    "its scenario needs the default conventions, and every argument that it passes";

// In the order in which their twists apply.
std::span<const Check* const> all_checks();
using CheckSet = std::bitset<32>;  // By position in `all_checks()`.
int check_index(std::string_view name);

// In a case that is not minimal most twists prove nothing, and in one that never recurred none
// does.
const Check& check_that_explains(const Evidence& evidence, bool is_minimal, bool recurs);

}  // namespace tightlane
