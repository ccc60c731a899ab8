// Bends drawn sizes towards those that a kernel's formulas allow.
#pragma once

#include <span>

#include "core/formula.h"
#include "core/random.h"

namespace tightlane {

// Sizes that are likely to matter to the formula: its constants, their divisors, powers of two.
std::vector<std::int64_t> telling_sizes(const Formula& formula);

// `size` if it is allowed; or else any of a list, or an allowed one that is often the nearest, and
// past `most` only if it must be; or else `size` after all.
std::int64_t steer(std::int64_t size, std::int64_t least, std::int64_t most, const Formula& formula,
                   const std::function<bool(std::int64_t)>& is_allowed, Random& random);

}  // namespace tightlane
