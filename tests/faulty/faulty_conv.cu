// Plain grouped convolutions as a user might write them, most with one fault each.
#include <unistd.h>

#include <cstdlib>

#include "binding.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/narrow_float.h"
#include "tightlane/kernels/grouped_conv.h"

namespace tightlane::kernels {
namespace {

enum class Fault : uint8_t {
  kNone,
  kRoundsToBFloat16,
  kDropsFourthTap,
  kSkipsTail,
  kWritesPastEnd,
  kReadsPastEnd,
  kClobbersInput,
  kHidesNaN,
  kMultipliesMask,
  kOrderByBatch,
  kOrderByCall,
  kClearsWithoutBarrier,
  kHalfReachBarrier,
  kAssumesDenseRows,
  kDefaultStream,
  kAcceptsAnything,
  kWildPointer,
  kAborts,
  kHangs,
  kHangsOnce,
  kKeepsBlockSize,
  kRefusesAll,
};

struct Params {
  float* x;
  const float* base;
  const float* delta;
  float* out;
  int64_t x_stride, base_stride, delta_stride, delta_tap_stride, out_stride;
  int64_t tokens, channels, taps, group_size, block_size;
  Fault fault;
  bool backwards;
};

TIGHTLANE_DEVICE float rounded(const Params& params, float value) {
  if (params.fault != Fault::kRoundsToBFloat16) return value;
  return gpu::to_float(gpu::from_float<gpu::BFloat16>(value));
}

TIGHTLANE_DEVICE float convolve(const Params& params, int64_t token, int64_t channel) {
  float sum = 0;
  for (int64_t turn = 0; turn < params.taps; ++turn) {
    const int64_t tap = params.backwards ? params.taps - 1 - turn : turn;
    const bool inside = tap <= token % params.block_size;
    if (params.fault == Fault::kDropsFourthTap && tap == 3) continue;
    if (params.fault == Fault::kMultipliesMask ? tap > token : !inside) continue;
    const float weight = params.base[tap * params.base_stride + channel] +
                         params.delta[token * params.delta_stride + tap * params.delta_tap_stride +
                                      channel / params.group_size];
    const float x = params.x[(token - tap) * params.x_stride + channel] * (inside ? 1.0f : 0.0f);
    sum = rounded(params, sum + rounded(params, rounded(params, weight) * x));
  }
  return params.fault == Fault::kHidesNaN && sum != sum ? 0 : sum;
}

// Split: a block a token, and a thread for every 32nd channel.
__global__ void conv_by_token(const Params params) {
  const int64_t token = gpu::block_in_grid();
  const int thread = gpu::thread_in_block();
  float* row = params.out + token * params.out_stride;
  if (params.fault == Fault::kClearsWithoutBarrier && thread == 0) {
    for (int64_t channel = 0; channel < params.channels; ++channel) row[channel] = 0;
  }
  const int64_t end = params.fault == Fault::kSkipsTail && params.channels > 4
                          ? params.channels / 4 * 4
                          : params.channels;
  for (int64_t channel = thread; channel < end; channel += gpu::block_threads()) {
    row[channel] = convolve(params, token, channel);
  }
#ifdef TIGHTLANE_CPU_WAVE_SIZE
  if (params.fault == Fault::kHalfReachBarrier) {
    thread % 2 == 0 ? __syncthreads() : static_cast<void>(tightlane_cpu_exchange(0));
  }
#endif
  if (thread != 0 || token != params.tokens - 1) return;
  float* last_input = params.x + token * params.x_stride + params.channels - 1;
  if (params.fault == Fault::kWritesPastEnd) row[params.channels] = 0;
  if (params.fault == Fault::kReadsPastEnd)
    static_cast<void>(static_cast<volatile float*>(last_input)[1]);
  if (params.fault == Fault::kClobbersInput && params.channels == 1) *last_input = 7;
  if (params.fault == Fault::kWildPointer && params.tokens > 2)
    *static_cast<volatile float*>(row + (int64_t{1} << 44)) = 0;
}

template <Fault kFault>
Status conv(const GroupedConvArgs& args, Stream stream) {
  static int calls = 0;
  static int64_t last_block_size = 0;
  if (kFault == Fault::kAcceptsAnything) {
    static_cast<void>(grouped_conv(args, stream));
    return {};
  }
  const int64_t tokens = args.x.shape[0];
  if (kFault == Fault::kRefusesAll && tokens > 0) return Status::refused("no shape is supported");
  if (kFault == Fault::kHangsOnce && ++calls == 500) pause();
  const int64_t channels = args.x.shape[1];
  if (kFault == Fault::kAborts && tokens > 2) std::abort();
  if (kFault == Fault::kHangs && tokens > 2) pause();
  const bool is_stale = kFault == Fault::kKeepsBlockSize && last_block_size == 3;
  last_block_size = args.block_size;
  const Params params{.x = args.x.as<float>(),
                      .base = args.base.as<float>(),
                      .delta = args.delta.as<float>(),
                      .out = args.out.as<float>(),
                      .x_stride = kFault == Fault::kAssumesDenseRows ? channels : args.x.strides[0],
                      .base_stride = args.base.strides[0],
                      .delta_stride = args.delta.strides[0],
                      .delta_tap_stride = args.delta.strides[1],
                      .out_stride = args.out.strides[0],
                      .tokens = tokens,
                      .channels = channels,
                      .taps = args.base.shape[0],
                      .group_size = channels / args.delta.shape[2],
                      .block_size = is_stale ? 3 : args.block_size,
                      .fault = kFault,
                      .backwards = (kFault == Fault::kOrderByBatch && tokens == args.block_size) ||
                                   (kFault == Fault::kOrderByCall && ++calls % 2 == 0)};
  return gpu::launch(conv_by_token, {tokens, 32},
                     kFault == Fault::kDefaultStream ? nullptr : stream, params);
}

template <Fault kFault>
Status run(Arguments& in) {
  return in.invoke(conv<kFault>, {in.tensor("x"), in.tensor("base"), in.tensor("delta"),
                                  in.integer("block_size"), in.tensor("out")});
}

#define CONV(members) \
  R"({"arguments": ["x", "base", "delta", "block_size", "out"], "dtypes": ["float32"])" members "}"

template <Fault kFault>
bool add(const char* name, const char* declaration = CONV("")) {
  return declare<run<kFault>>(name, "grouped_conv", declaration);
}

const bool kDeclared[] = {
    add<Fault::kNone>("honest", CONV(R"(, "batch_invariant": true)")),
    add<Fault::kRoundsToBFloat16>("honest_coarse",
                                  CONV(R"(, "precision": {"intermediate": "bfloat16"})")),
    add<Fault::kOrderByBatch>("honest_by_batch", CONV(R"(, "deterministic": true)")),
    add<Fault::kOrderByCall>("honest_by_call"),
    add<Fault::kRoundsToBFloat16>("coarser_than_declared"),
    add<Fault::kDropsFourthTap>("drops_fourth_tap"),
    add<Fault::kSkipsTail>("skips_tail"),
    add<Fault::kWritesPastEnd>("writes_past_end"),
    add<Fault::kReadsPastEnd>("reads_past_end"),
    add<Fault::kClobbersInput>("clobbers_input"),
    add<Fault::kHidesNaN>("hides_nan"),
    add<Fault::kMultipliesMask>("multiplies_mask"),
    add<Fault::kOrderByBatch>("order_by_batch", CONV(R"(, "batch_invariant": true)")),
    add<Fault::kOrderByCall>("order_by_call", CONV(R"(, "deterministic": true)")),
    add<Fault::kClearsWithoutBarrier>("clears_without_barrier"),
    add<Fault::kHalfReachBarrier>("half_reach_barrier"),
    add<Fault::kAssumesDenseRows>("assumes_dense_rows"),
    add<Fault::kDefaultStream>("default_stream"),
    add<Fault::kDefaultStream>("escapes_capture"),
    add<Fault::kAcceptsAnything>("accepts_anything", CONV(R"(, "validates": true)")),
    add<Fault::kWildPointer>("wild_pointer"),
    add<Fault::kAborts>("aborts"),
    add<Fault::kHangs>("hangs"),
    add<Fault::kHangsOnce>("hangs_once"),
    add<Fault::kKeepsBlockSize>("keeps_block_size"),
    add<Fault::kRefusesAll>("refuses_all"),
    add<Fault::kSkipsTail>("it's <b>$(odd)</b>"),
};

}  // namespace
}  // namespace tightlane::kernels
