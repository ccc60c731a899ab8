#pragma once

#include "reference/request.h"

namespace tightlane {

struct Probabilities {
  Row value;
  Row low;
  Row high;

  // With the underflow of the kernel's exponential.
  void expect_in(const Part& part, const Rounding& rounding) const;
};

// Of a share of the sum of `size` weights.
double relative_sum_error(Eigen::Index size, const Rounding& rounding);

// softmax(x / temperature), where a kernel's x[v] may be off by error[v]. A score of -inf gives
// exactly 0, and at least one is finite.
Probabilities softmax(const Row& x, const Row& error, double temperature, const Rounding& rounding);

Row one_hot(Eigen::Index size, Eigen::Index index);

}  // namespace tightlane
