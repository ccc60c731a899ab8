#include "tightlane/kernels/silu_and_mul.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 256;

template <class Act>
struct Params {
  Rows<const Act, 1> x;
  Rows<Act, 1> out;
  int64_t tokens;
  int64_t channels;
  Divisor row_vectors;
};

// Split:     a thread takes one vector of one token's output.
// Invariant: the gate, the up half and the output each have their own test of alignment.
// Reason:    the up half starts D elements into the row, so an aligned row does not align it.
template <class Act>
__global__ void __launch_bounds__(kThreads) silu_and_mul_by_vector(const Params<Act> params) {
  constexpr int kSize = kVectorSize<Act>;
  const auto [token, vector] = params.row_vectors.divide(thread_in_grid());
  if (token >= params.tokens) return;
  const int64_t channel = vector * kSize;
  const int count = count_before(params.channels, channel, kSize);
  const Act* source = params.x.row(token) + channel;
  const auto gate = load<kSize>(source, count);
  const auto up = load<kSize>(source + params.channels, count);
  Floats<kSize> products;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) products[i] = silu(to_float(gate[i])) * to_float(up[i]);
  store_floats(params.out.row(token) + channel, products, count);
}

Status validate(const SiluAndMulArgs& args) {
  Validator check;
  Axis tokens{"T"}, halves{"2D"}, channels{"D"};
  check.tensor("x", args.x, kActTypes, {&tokens, &halves});
  check.tensor("out", args.out, {args.x.dtype, "x"}, {&tokens, &channels});
  check.require(halves.size == 2 * channels.size,
                "x has %ld columns; expected twice the D = %ld of out", halves.size, channels.size);
  return check.status();
}

template <class Act>
Status launch_for(const SiluAndMulArgs& args, Stream stream) {
  const int64_t row_vectors = ceil_div(args.out.shape[1], kVectorSize<Act>);
  const Params<Act> params = {.x = args.x,
                              .out = args.out,
                              .tokens = args.out.shape[0],
                              .channels = args.out.shape[1],
                              .row_vectors = row_vectors};
  return launch(silu_and_mul_by_vector<Act>, thread_per_item(params.tokens * row_vectors, kThreads),
                stream, params);
}

}  // namespace

Status silu_and_mul(const SiluAndMulArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.x.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
