#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct EmbedScatterArgs {
  Tensor mm_embeds;      // act [E1, ..., Ek, D], k at least 1
  Tensor is_multimodal;  // bool [N], in host memory
  Tensor inputs_embeds;  // act [N, D]
};

// Copies the rows of mm_embeds, in row-major order, onto the tokens that is_multimodal marks. The
// two counts must be equal.
//
// The mask is read before the call returns, so a graph would keep its old values.
Status embed_scatter(const EmbedScatterArgs& args, Stream stream);

}  // namespace tightlane::kernels
