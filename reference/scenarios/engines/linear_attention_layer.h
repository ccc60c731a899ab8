#pragma once

#include "reference/scenario.h"

namespace tightlane {

// The engine's side of the scenario `speculative_decode`.
Call serve_linear_attention_layer(const BoundCall& script, Engine& engine);

}  // namespace tightlane
