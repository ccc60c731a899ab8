#include "suites/checks/checks.h"

namespace tightlane {
namespace {

std::string_view obstacle(const Kernel& kernel) {
  const std::string_view rng = kernel.contract.convention("rng");
  if (rng == "internal") return "";
  return rng.empty() ? "the op draws nothing at random"
                     : "the kernel is given its uniforms, so each draw is judged exactly";
}

template <std::int64_t kDraws>
bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  return repeat_a_request(twisted, kernel, kDraws, random);
}

bool explains(const Evidence& evidence) { return evidence.mismatch.symptom == Symptom::kSkewed; }

}  // namespace

const Check kDistribution{
    "distribution", "Many draws from one row stay on its support, and have its frequencies.",
    obstacle,       twist<256>,
    explains,       {.twist = twist<65536>, .trials = 4, .budget = 8}};

}  // namespace tightlane
