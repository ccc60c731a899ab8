#pragma once

#include "core/results.h"
#include "suites/examiner.h"

namespace tightlane {

// One sentence: "out[request 1, token 0, channel 0] is nan, not 0".
std::string describe_mismatch(const Contract& contract, const Case& failing,
                              const Mismatch& mismatch);

// All of a finding but where its case is stored. `original` is the failure before shrinking.
Finding describe(const Kernel& kernel, const Failure& original, const Failure& shrunk);

}  // namespace tightlane
