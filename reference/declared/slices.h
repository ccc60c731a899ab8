// Where a request's part of a tensor lies, by the roles of its axes.
#pragma once

#include "core/reference_protocol.h"
#include "reference/batch.h"

namespace tightlane {

// If not, every request has the whole tensor.
bool divides_among_requests(const Schema& schema, const Parameter& parameter);

// A padded request has no part of a tensor of slots, and the tail only of one with tokens.
wire::Slice slice_of(const BoundCall& bound, const Parameter& parameter, const Lane& lane);

// Calls `visit(begin, count)` for each run of consecutive elements.
template <typename Visit>
void for_each_run(const wire::Slice& slice, const Visit& visit) {
  std::int64_t outer_rank = slice.rank;
  std::int64_t count = 1;
  while (outer_rank > 0 && slice.strides[outer_rank - 1] == count)
    count *= slice.shape[--outer_rank];
  const std::int64_t runs = count > 0 ? product(std::span(slice.shape).first(outer_rank)) : 0;
  for (std::int64_t run = 0; run < runs; ++run) {
    std::int64_t begin = slice.first;
    for (std::int64_t axis = outer_rank - 1, rest = run; axis >= 0; rest /= slice.shape[axis--])
      begin += rest % slice.shape[axis] * slice.strides[axis];
    visit(begin, count);
  }
}

}  // namespace tightlane
