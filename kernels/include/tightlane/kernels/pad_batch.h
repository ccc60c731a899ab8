#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// What query_start_loc gains past the n real requests, which hold m tokens.
enum class QueryPadding : uint8_t {
  kCollapsed,     // B - n empty requests; the N - m padded tokens belong to none
  kUniform,       // B - n requests of query_len tokens, which must end at N
  kDummyRequest,  // one request of N - m tokens, even if empty; B must equal n
};

struct PadBatchArgs {
  QueryPadding query_padding = QueryPadding::kCollapsed;
  int64_t num_reqs = 0;                // n
  int64_t num_reqs_padded = 0;         // B
  int64_t num_tokens_padded = 0;       // N
  int64_t query_len = 0;               // read only under kUniform
  Tensor query_start_loc;              // i32 [capacity]; entries 0 to n are given
  Tensor slots;                        // i32 [capacity]; the first n are given
  std::optional<Tensor> slot_mapping;  // i32 or i64 [capacity]; the first m are given
  Tensor num_reqs_out;                 // i32 [1]: the request count that kernels see
};

// Extends a batch's metadata in place to the sizes of a captured graph. Padded requests and tokens
// get slot -1. All tensors are in host memory.
Status pad_batch(const PadBatchArgs& args);

}  // namespace tightlane::kernels
