// Cuts the pools of a live call down to the entries that it names.
#pragma once

#include "reference/live/arguments.h"

namespace tightlane {

// Whether a tensor has an axis that `cut_pools` may shorten.
bool is_pool(const Schema& schema, const Parameter& parameter);

// `call` has the contents of all its inputs but the pools. Their shells become smaller, and the
// indices are renumbered. Returns what each pool keeps.
std::map<std::string, Selections> cut_pools(const Contract& contract, Call& call);

}  // namespace tightlane
