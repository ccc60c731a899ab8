// How a call divides into requests: packing, pools and padding, for every op.
#pragma once

#include "reference/bound_call.h"

namespace tightlane {

inline constexpr std::int64_t kNoRequest = -1;

struct Lane {
  std::int64_t request = kNoRequest;
  std::int64_t first_token = 0;
  std::int64_t tokens = 0;
  bool padded = false;
};

struct Batch {
  // Requires a call whose schema and packing hold.
  explicit Batch(const BoundCall& bound);

  // The lane that has this row of the token axis, which may be the tail.
  const Lane& lane_of_token(std::int64_t token) const;
  std::int64_t padded_requests() const;

  std::vector<Lane> lanes;
  Lane tail{.padded = true};  // Rows past the last request.
};

// The conventions on padding, for an op's schema.
Convention pad_slot_convention(std::string name = "pad_slot");
Convention pad_output_convention();
Convention query_padding_convention();

// The scalar that says how many leading requests are live, if the op has one.
const Parameter* live_count_parameter(const Schema& schema);

bool is_padding(std::string_view pad_slot, std::int64_t slot);
std::int64_t pad_sentinel(std::string_view pad_slot);

// What is wrong with the first `count` + 1 entries of `offsets`, if anything.
std::string broken_offsets(const BoundCall& bound, std::string_view offsets, std::int64_t count);
std::string broken_packing(const BoundCall& bound);
// Live requests must have distinct entries inside each pool.
std::string broken_pool_index(const BoundCall& bound);

// Whether a kernel's `query_padding` lets it be given this batch. No definition depends on it.
bool has_declared_padding_form(const BoundCall& bound);

}  // namespace tightlane
