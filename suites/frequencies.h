// Tests the outcomes of a sampler that has its own random numbers.
#pragma once

#include <map>
#include <optional>

#include "reference/fates.h"
#include "suites/mismatch.h"

namespace tightlane {

inline constexpr double kFalseAlarmRate = 1e-9;
inline constexpr double kRoundingSlack = 1e-4;  // That the draw rule allows a cumulative sum.

// Between two Bernoulli laws.
double divergence(double seen, double due);

class Frequencies {
 public:
  // Draws from the same probabilities make one sample.
  void add(const Span& span, std::span<const double> probabilities, std::int64_t outcome);

  // Two tests, each of which a correct sampler fails with a probability of at most 1e-9 at any
  // sample size: on the cumulative frequencies, and on each outcome's own.
  std::optional<Mismatch> first_skew() const;

 private:
  struct Sample {
    Span first;
    std::vector<double> probabilities;
    std::vector<std::int64_t> counts;
    std::int64_t draws = 0;
  };

  std::map<std::uint64_t, Sample> samples_;
};

}  // namespace tightlane
