// The parameters that strict admission accepts, and that a sampler must therefore survive.
#pragma once

namespace tightlane {

struct Range {
  double least;
  double most;

  bool holds(double value) const { return value >= least && value <= most; }  // Never NaN.
  Range in_float32() const { return {static_cast<float>(least), static_cast<float>(most)}; }
};

inline constexpr Range kTemperatures{0, 1e30};
inline constexpr Range kTopPs{1e-30, 1};
inline constexpr Range kMinPs{0, 1};
inline constexpr Range kAdditivePenalties{-2, 2};
inline constexpr Range kRepetitionPenalties{1e-6, 2};
inline constexpr Range kBiases{-1e30, 1e30};
inline constexpr double kGreedyBelow = 1e-6;  // A temperature.

}  // namespace tightlane
