#include "reference/math/softmax_rows.h"

#include "reference/math/softmax.h"

namespace tightlane {
namespace {

// For each term: one addition to the numerator, one to Z, and a rescaling of both.
constexpr double kRoundingsPerTerm = 4;

// Until a larger score arrives, an online softmax gives any value the weight 1. An infinite sum
// does not come back when it is rescaled.
void release_overflowing_sums(const Table& scores, const Table& magnitudes, double largest,
                              Table& out_error) {
  if (magnitudes.sum() <= largest) return;
  const Table visible = (scores > -kInfinity).cast<double>();
  const Table sums = visible.matrix() * magnitudes.matrix();
  out_error = (sums > largest).select(kInfinity, out_error);
}

}  // namespace

SoftmaxRows softmax_rows(const Request& request, const Operand& scores, const Column& sinks,
                         const Operand& values, const Rounding& weight) {
  const Rounding& fine = request.accumulator();
  const Rounding& coarse = request.intermediate();
  // A probability is rounded for the product with the values, and so is a split's result.
  const double handing_on = std::expm1(weight.relative + coarse.relative);
  const Eigen::Index rows = scores.value.rows();
  const Eigen::Index columns = scores.value.cols();
  SoftmaxRows result{.lse = Column::Constant(rows, -kInfinity), .lse_error = Column::Zero(rows)};
  Table weights = Table::Zero(rows, columns);
  Table weight_error = Table::Zero(rows, columns);
  Column total_error = Column::Zero(rows);  // Relative, of a Z summed from rounded probabilities.
  Column underflow = Column::Zero(rows);

  Row x(columns + 1);
  Row error(columns + 1);
  for (Eigen::Index row = 0; row < rows; ++row) {
    x << scores.value.row(row), sinks[row];
    error << scores.error.row(row), fine.after(4) * std::abs(sinks[row]);
    Eigen::Index top = 0;
    const double peak = x.maxCoeff(&top);
    if (peak == -kInfinity) continue;
    error = (x > -kInfinity).select(error, 0);
    const Row visible = (x.head(columns) > -kInfinity).cast<double>();
    const double terms = visible.sum();
    const double summing = fine.after(kRoundingsPerTerm * terms);
    const Probabilities p = softmax(x, error, 1, fine);

    weights.row(row) = p.value.head(columns);
    weight_error.row(row) =
        ((p.high - p.value).max(p.value - p.low) + (handing_on + summing) * p.high).head(columns) +
        weight.underflow * p.high.maxCoeff() * visible;
    if (terms > 0) {
      total_error[row] = weight.relative + terms * weight.underflow;
      underflow[row] = coarse.underflow + terms * fine.underflow;
    }
    result.lse[row] = peak - std::log(p.value[top]);
    // The derivative of ln Z by a score is that score's probability.
    result.lse_error[row] = std::min((p.high * error).sum(), error.maxCoeff()) + summing +
                            total_error[row] + fine.after(8) * (2 + std::abs(result.lse[row]));
  }

  const Table magnitudes = values.value.abs();
  result.out = weights.matrix() * values.value.matrix();
  result.out_error = weight_error.matrix() * magnitudes.matrix();
  if (values.error.size() > 0) {
    result.out_error.matrix() += (weights + weight_error).matrix() * values.error.matrix();
  }
  result.out_error += (result.out.abs().colwise() * total_error).colwise() + underflow;
  release_overflowing_sums(scores.value, magnitudes, fine.largest / 2, result.out_error);
  return result;
}

}  // namespace tightlane
