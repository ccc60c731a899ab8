// A contiguous pool cannot be given a far stride. Instead the kernel is shown a huge pool, in which
// only every so-manieth entry has memory, and the indices into it are scaled to match.
#pragma once

#include "reference/bound_call.h"

namespace tightlane {

class Relocation {
 public:
  // Nothing unless a tensor of the call has `Placement::relocates`. The call must be admitted.
  static std::optional<Relocation> of(const Schema& schema, const Call& call);
  // Why the call's pool cannot be relocated; empty if it can, or is not.
  static std::string obstacle(const Schema& schema, const Call& call);

  std::int64_t spacing() const { return spacing_; }
  // Whether the argument's first axis is the pool's.
  bool moves(const Argument& argument) const;
  bool renumbers(const Argument& argument) const;
  // With the indices that the kernel is given.
  Call renumbered(const Call& call) const;

 private:
  Relocation(const Schema& schema, const Argument& lead);
  // Positions that an index counts in one entry of the pool.
  std::int64_t positions_in_an_entry(const Parameter& index, const Call& call) const;

  const Schema* schema_;
  const Axis* axis_;
  std::int64_t entries_;
  std::int64_t spacing_;
};

}  // namespace tightlane
