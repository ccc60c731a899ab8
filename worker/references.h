// A worker with no device, which runs the references of users' ops.
#pragma once

#include <span>

#include "core/reference_protocol.h"
#include "worker/modules.h"

namespace tightlane {

// Answers the question in `data`. Throws with the reference's own words if it fails.
void answer_question(wire::Control& control, std::byte* data, std::span<const LoadedOp> ops);

}  // namespace tightlane
