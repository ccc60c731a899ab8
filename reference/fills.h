// Bulk values for tensors.
#pragma once

#include <functional>

#include "core/random.h"
#include "core/tensor.h"

namespace tightlane {

enum class Fill : std::uint8_t {
  kBell,
  // Probes: with these, one dropped, doubled or misplaced term is far outside any bound.
  kSmallIntegers,
  kImpulses,
  kPositive,
  // These two reach overflow, underflow and every rounding tie.
  kWide,
  kAnyFinite,
};

inline constexpr int kModerateFills = 4;
inline constexpr int kAllFills = 6;

// Finite values. Past a few hundred thousand elements they repeat, with a prime period.
void fill(Tensor& tensor, const std::function<double()>& next);
void fill(Tensor& tensor, Fill style, double scale, Random& random);

}  // namespace tightlane
