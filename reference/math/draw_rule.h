// How a sampler turns a uniform into an index: the lowest whose running probability passes it.
#pragma once

#include "reference/edits.h"
#include "reference/math/softmax.h"

namespace tightlane {

inline constexpr double kLastUniform = 1 - 0x1p-24;

// For an op's schema.
Convention rng_convention();

// The indices that the draw rule gives for some uniform near `uniform`, the exact one first. With
// no uniform, every index that is possible.
Selection drawn_indices(const Probabilities& probs, std::optional<double> uniform);

}  // namespace tightlane
