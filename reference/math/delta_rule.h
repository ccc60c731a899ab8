// The gated delta step, with a running bound on a kernel's error.
#pragma once

#include "reference/request.h"

namespace tightlane {

// One value head of one request.
class DeltaHead {
 public:
  // `state` is [V, K].
  DeltaHead(Request& request, std::int64_t head, Table state);

  // Takes in the request's row `token`, and expects its output in `out`.
  void step(std::int64_t token, const Part& out);
  void expect_state(const Part& part) const;

 private:
  struct Inexact {
    Row value;
    Row error;  // Infinite where a term overflows.
  };

  Inexact activated(const Part& part) const;
  Inexact unit(const Part& part) const;
  Inexact decay(std::int64_t token) const;
  Inexact write_strength(std::int64_t token) const;
  void update(const Inexact& decay, const Inexact& beta, const Inexact& k, const Inexact& v);
  void expect_output(const Inexact& q, const Part& out) const;

  Request& request_;
  std::int64_t head_;
  Table state_;
  // The 2-norm of each row's error. A bound on each element would grow at every step, whereas the
  // step never lengthens a row.
  Column error_;
  Column reach_;  // The length that each row would have had without cancellation in the last step.
};

// Reads a [V, K] state in the kernel's `state_layout`.
Table read_state(Request& request, const Part& part);

}  // namespace tightlane
