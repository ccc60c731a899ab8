#include "reference/math/softmax.h"

#include <fmt/core.h>

namespace tightlane {
namespace {

// A row must sum to 1 this closely, so no longer sum may be blamed on its length.
constexpr double kSumTolerance = 1e-4;

// Eigen's exponential stops short of 0.
Row exponential(const Row& x) {
  const Row weights = x.max(-700).min(700).exp();
  return (x < -700).select(0, weights);
}

// exp(own[v]) / (exp(own[v]) + the sum of exp(others[u]) over u != v)
Row share(const Row& own, const Row& others) {
  Eigen::Index top = 0;
  const double peak = others.maxCoeff(&top);
  const Row weights = exponential(others - peak);
  Row result = (1 + (weights.sum() - weights) * exponential(peak - own)).inverse();
  // Without the largest term, the rest can be too small to survive that subtraction.
  Row rest = others;
  rest[top] = -kInfinity;
  result[top] = 1 / (1 + exponential(rest - own[top]).sum());
  return (own == -kInfinity).select(0, result);
}

}  // namespace

double relative_sum_error(Eigen::Index size, const Rounding& rounding) {
  return rounding.after(16) + std::min(rounding.after(static_cast<double>(size)), kSumTolerance);
}

Probabilities softmax(const Row& x, const Row& error, double temperature,
                      const Rounding& rounding) {
  const Row exponent = (x - x.maxCoeff()) / temperature;
  // Subtracting, dividing and changing base each round the exponent.
  const Row slack =
      (x == -kInfinity).select(0, error / temperature + rounding.after(4) * exponent.abs());
  const Row weights = exponential(exponent);
  const double relative = relative_sum_error(x.size(), rounding);
  return {.value = weights / weights.sum(),
          .low = share(exponent - slack, exponent + slack) * (1 - relative),
          .high = share(exponent + slack, exponent - slack) * (1 + relative)};
}

void Probabilities::expect_in(const Part& part, const Rounding& rounding) const {
  const Row underflow = (high > 0).cast<double>() * rounding.underflow;
  part.expect(value, (value - low + underflow).min(value).max(0),
              (high - value).max(0) + underflow);
  if (const std::optional<Row> got = part.observed()) {
    if (const double sum = got->sum(); !(std::abs(sum - 1) <= kSumTolerance)) {
      part.report_broken(fmt::format("sums to {:.7g}, not to 1 within {}", sum, kSumTolerance));
    }
  }
}

Row one_hot(Eigen::Index size, Eigen::Index index) {
  Row row = Row::Zero(size);
  row[index] = 1;
  return row;
}

}  // namespace tightlane
