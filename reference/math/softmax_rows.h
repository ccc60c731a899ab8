// The softmax row that every attention op ends in, with the bound of a flash-style kernel:
//
//   Z = exp(sink) + sum exp(s[j])      out = sum exp(s[j]) v[j] / Z      lse = ln Z
#pragma once

#include "reference/request.h"

namespace tightlane {

// Numbers, and how far a kernel's own copy of each may be off. An empty `error` means not at all.
struct Operand {
  Table value;
  Table error;
};

// As for `Part::expect`: an infinite error leaves an element unspecified.
struct SoftmaxRows {
  Table out;
  Table out_error;
  Column lse;  // -inf where Z is 0.
  Column lse_error;
};

// A row of `scores` has a column for each row of `values`, with -inf where that row is hidden. A
// sink of -inf is absent. Everything else is finite, and the scores' error is not empty. A
// probability is rounded as `weight` says for its product with the values.
SoftmaxRows softmax_rows(const Request& request, const Operand& scores, const Column& sinks,
                         const Operand& values, const Rounding& weight);

}  // namespace tightlane
