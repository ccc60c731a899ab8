// The program's side of the ops that sources declare.
#pragma once

#include "suites/kernel.h"

namespace tightlane {

// Makes the op known. Each thread that needs its reference starts a worker for `module`, with no
// device. Throws if the declaration has a mistake, or differs from another of that name.
void adopt_op(const std::string& name, const std::string& declaration, const Target& target,
              const Module& module);

}  // namespace tightlane
