// One token's factors in the gated delta step, and how far a kernel's own may lie from them.
#pragma once

#include "reference/request.h"

namespace tightlane {

struct Inexact {
  Row value;
  Row error;  // Infinite where a term overflows.

  // Leaves the elements with an infinite error unspecified, whatever their value.
  void expect_in(const Part& part) const;
};

// For one value head.
struct DeltaToken {
  DeltaToken(Request& request, std::int64_t head, std::int64_t token);
  // Of an op whose requests have one row each, and no token axis.
  DeltaToken(Request& request, std::int64_t head);

  Inexact gamma;  // One element, or one for each key channel.
  Inexact beta;
  Inexact activated_k;
  Inexact k;
  Inexact v;
  Inexact q;  // Without the scale.
  double scale;
};

std::int64_t key_head_of(const Request& request, std::int64_t head);
// The first value head of each key head answers for what they share.
bool leads_key_head(const Request& request, std::int64_t head);

// Values that a kernel only loads.
Inexact loaded(const Request& request, const Row& values);

// e^gamma, for each of `channels` key channels.
Inexact decay_of(const Inexact& gamma, Eigen::Index channels, const Rounding& fine,
                 const Rounding& handed_on);

// o / sqrt(mean(o^2) + norm_eps) * norm_weight * sigmoid(gate)
Inexact gated_norm(Request& request, const Inexact& output, const Row& gate);

inline double length(const Row& row) { return row.matrix().norm(); }

// NaN does not count: it is a value, which must reach the output.
inline bool overflows(const Row& terms, const Rounding& rounding) {
  return (terms.abs() > rounding.largest).any();
}

}  // namespace tightlane
