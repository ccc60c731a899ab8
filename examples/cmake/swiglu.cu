// A kernel on the portable headers, so that it builds for CUDA, HIP and the CPU executor.
#include <tightlane/gpu/launch.h>
#include <tightlane/gpu/narrow_float.h>
#include <tightlane/kernel.h>

namespace {

namespace gpu = tightlane::gpu;

template <class T>
struct Params {
  tightlane::View<const T> x;
  tightlane::View<T> out;
};

// Split: a block a token; threads stride over its channels.
template <class T>
__global__ void swiglu_by_token(const Params<T> params) {
  const auto& [x, out] = params;
  const int64_t token = gpu::block_in_grid();
  const int64_t channels = out.shape[1];
  for (int64_t c = gpu::thread_in_block(); c < channels; c += gpu::block_threads()) {
    const float gate = gpu::to_float(x(token, c));
    const float up = gpu::to_float(x(token, channels + c));
    out(token, c) = gpu::from_float<T>(gpu::silu(gate) * up);
  }
}

void run(const tightlane::Call& call) {
  call.with_type_of<float, gpu::Float16, gpu::BFloat16>("x", [&]<class T>(T) {
    const Params<T> params{call.tensor<const T>("x"), call.tensor<T>("out")};
    tightlane::require(
        gpu::launch(swiglu_by_token<T>, {params.out.shape[0], 64}, call.stream(), params));
  });
}

const bool kDeclared = tightlane::declare(
    {.name = "my_swiglu", .op = "silu_and_mul", .arguments = {"x", "out"}, .run = run});

}  // namespace
