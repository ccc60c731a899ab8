// The gated delta rule as a chunked kernel may compute it.
#pragma once

#include "reference/math/delta_rule.h"

namespace tightlane {

// Takes a DeltaHead through one call's tokens. The values are still those of the step; the bound
// also admits a kernel that works on chunks, of any size that divides kChunk, and hands on each
// factor of its matrix products.
//
// Such a kernel never forms the state inside a chunk. It adds up the first state's term and each
// token's, so its errors follow `unsigned_`, the state that those terms give without their signs.
// It finds d from (I + A) d = y, where A[t, s] = beta_t k_t . D(s, t) k_s, either by substitution
// or with the inverse T. An error in y or in A reaches d through |T|, and an error in d is then an
// error of the state, which the step's own bound carries on. A smaller chunk's T is a block of the
// larger one's, and its unsigned state is no larger.
class DeltaChunks {
 public:
  static constexpr Eigen::Index kChunk = 64;

  DeltaChunks(const Request& request, DeltaHead& head);

  // Returns the token's output.
  Inexact step(DeltaToken token);

  // Whether a term so far was not finite, or overflowed. A chunk spreads that to earlier tokens.
  bool is_lost() const { return is_lost_; }

 private:
  void start_chunk();
  void decay(DeltaToken& token);
  double rounding() const;
  Row underflow(const Row& vector) const;
  Row correction_error(const DeltaToken& token);
  void require_in_range(const Row& terms);

  DeltaHead& head_;
  Rounding fine_;
  Rounding handed_on_;
  Eigen::Index capacity_;
  bool is_lost_ = false;

  // Of the current chunk.
  Eigen::Index position_ = 0;
  Table unsigned_;  // [V, K]
  Row undecayed_;   // [V]: the sum of all that a factor which underflows may multiply.
  Row gate_sum_;    // Of the gates' magnitudes.
  Row growth_;      // [K]: the largest product of decays that ends here.
  double most_growth_ = 1;
  double key_lengths_ = 0;  // Their sum.
  Table keys_;              // [s, K]: D(s, t) k_s
  Table inverse_;           // [t, s]: T
  Table y_error_;           // [t, V]
  Table d_error_;           // [t, V]: |T| y_error
};

}  // namespace tightlane
