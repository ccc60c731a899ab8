// The gated delta step, with a running bound on a kernel's error.
#pragma once

#include "reference/math/delta_token.h"

namespace tightlane {

// One value head's state. It keeps no hold on a call, so one head can take the tokens of several
// calls, and a copy is a snapshot.
class DeltaHead {
 public:
  // `state` is [V, K]. The request gives only the kernel's precision.
  DeltaHead(const Request& request, Table state);

  // Runs the step, and returns d.
  Inexact update(const DeltaToken& token);
  // M <- M diag(e^gamma) + d k^T, as one of `entries` that a kernel may apply all at once.
  void replay(const Inexact& gamma, const Inexact& d, const Inexact& k, std::int64_t entries);
  // Of the token that `update` was last given.
  Inexact output(const DeltaToken& token) const;

  // Admits a further error of this length in each row, such as a store's between two calls.
  void widen(const Column& error) { error_ += error; }

  const Table& state() const { return state_; }
  // The 2-norm of each row's error; infinite for a row that is unspecified. A bound on each element
  // would grow at every step, whereas the step never lengthens a row.
  const Column& error() const { return error_; }

  // In the kernel's `state_layout`.
  void expect_in(const Request& request, const Part& part) const;

 private:
  using Lost = Eigen::Array<bool, Eigen::Dynamic, 1>;

  double underflow() const;
  void decay(const Inexact& factor);
  void add(const Column& d, const Row& k, double k_most);
  void drop(const Lost& lost, const Column& largest_term, bool all_lost);

  Rounding fine_;
  Rounding handed_on_;
  Rounding factor_;
  Table state_;
  Column error_;
  Column reach_;  // The length that each row would have had without cancellation in the last step.
};

// A head of the request's `state` as [V, K], or zeros unless `is_stored`.
Table initial_state(Request& request, std::int64_t head, bool is_stored);

// What rounding does to one gate of a kernel that takes differences of a running sum, where the
// gates' magnitudes add up to `sum`. Both ends come from a scan of up to 64, and may change base.
inline Row running_sum_error(const Row& sum, const Rounding& fine) { return fine.after(16) * sum; }

}  // namespace tightlane
