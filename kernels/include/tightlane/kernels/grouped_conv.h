#pragma once

#include <cstdint>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

struct GroupedConvArgs {
  Tensor x;                // act [N, C]
  Tensor base;             // act [A, C]
  Tensor delta;            // act [N, A, G]; C is a multiple of G
  int64_t block_size = 0;  // P, the rows of one request; N is a multiple of P
  Tensor out;              // act [N, C]; does not overlap x
};

// out[n,c] = sum over a <= min(A - 1, n mod P) of (base[a,c] + delta[n,a,c / (C/G)]) * x[n-a,c]
Status grouped_conv(const GroupedConvArgs& args, Stream stream);

}  // namespace tightlane::kernels
