// Edits a failing case by role for as long as it still fails. It needs neither the choices nor
// the twists that made the case, so it works on any case.
#pragma once

#include "suites/examiner.h"

namespace tightlane {

Failure shrink(Worker& worker, const Kernel& kernel, Failure failure);

}  // namespace tightlane
