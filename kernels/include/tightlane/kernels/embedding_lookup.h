#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct EmbeddingLookupArgs {
  Tensor input_ids;               // i32 or i64 [N], in pinned host memory
  Tensor weight;                  // act [U, D]; row u is token vocab_start + u
  int64_t vocab_size = 0;         // V
  int64_t vocab_start = 0;        // the first token of this shard
  std::optional<Tensor> markers;  // i64 [M], in host memory: ids of placeholders
  Tensor out;                     // act [N, D]
};

// out[n] = weight[input_ids[n] - vocab_start], or zero if the id is not a token of this shard. An
// id that is neither in [0, V) nor a marker is refused.
//
// The kernel reads input_ids again, so they must not change until it has run. A graph's replay
// checks no id, and gives zeros for a bad one.
Status embedding_lookup(const EmbeddingLookupArgs& args, Stream stream);

}  // namespace tightlane::kernels
