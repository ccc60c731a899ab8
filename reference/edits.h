// Changes to a call by role, which keep its offsets, indices and counts meaning what they meant.
// Twists and the shrinker use them, and ask `validate` about the result.
#pragma once

#include "reference/batch.h"

namespace tightlane {

// Positions to keep, in their new order.
using Selection = std::vector<std::int64_t>;
inline constexpr std::int64_t kFresh = -1;  // In a selection: a new position, filled with zeros.

Selection positions(std::int64_t begin, std::int64_t end);

// Positions that the tensor lacks are skipped.
Tensor select(const Tensor& tensor, int axis, const Selection& kept);

// The reverse, for one position: `part` has the elements of the tensor without that axis.
void assign(Tensor& tensor, int axis, std::int64_t position, const Tensor& part);

// In every tensor that has the axis. It also works on a call whose shapes disagree.
Call select(const BoundCall& bound, const Axis& axis, const Selection& kept);

// A batch as the rows that each request takes from a call.
struct Packing {
  explicit Packing(const Batch& batch);

  struct Entry {
    std::int64_t request;
    Selection tokens;
  };
  std::vector<Entry> entries;
  Selection tail;
};

// Where requests are blocks, the entries must be of one length.
Call repack(const BoundCall& bound, const Packing& packing);

// A batch of `count` copies of one request, each with pool entries of its own.
Call repeated(const BoundCall& bound, const Lane& lane, std::int64_t count);

// The first padded request becomes live, with a new entry in each pool.
Call with_one_less_padded(const BoundCall& bound);

}  // namespace tightlane
