// Samplers whose every draw is a possible one, but not as often as it should be.
#include "binding.h"
#include "tightlane/gpu/launch.h"

namespace tightlane::kernels {
namespace {

struct Params {
  Tensor probs;
  Tensor out;
  int64_t row_multiplier;
  float reach;
};

// Split: a thread a row.
__global__ void draw_by_row(const Params params) {
  const int64_t row = gpu::thread_in_grid();
  if (row >= params.probs.shape[0]) return;
  const float* probs = static_cast<float*>(params.probs.data) + row * params.probs.strides[0];
  const uint64_t bits = static_cast<uint64_t>(row * params.row_multiplier + 1) * 0x9E3779B97F4A7C15;
  float rest = params.reach * static_cast<float>(bits >> 40) * 0x1p-24f;
  int32_t chosen = 0;
  for (int32_t token = 0; token < params.probs.shape[1] && rest >= 0; ++token) {
    if (probs[token] > 0) chosen = token;
    rest -= probs[token];
  }
  static_cast<int32_t*>(params.out.data)[row] = chosen;
}

template <int kRowMultiplier, int kReachPercent>
Status run(Arguments& in) {
  const Params params{in.tensor("probs"), in.tensor("out"), kRowMultiplier, kReachPercent / 100.0f};
  return gpu::launch(draw_by_row, gpu::thread_per_item(params.probs.shape[0], 64), in.stream(),
                     params);
}

constexpr const char* kDeclaration =
    R"({"arguments": ["probs", "rng_state", "out"], "conventions": {"rng": "internal"}})";

const bool kDeclared[] = {
    declare<run<1, 100>>("honest_sampler", "sample", kDeclaration),
    declare<run<0, 100>>("one_uniform_for_all", "sample", kDeclaration),
    declare<run<1, 96>>("short_uniforms", "sample", kDeclaration),
};

}  // namespace
}  // namespace tightlane::kernels
