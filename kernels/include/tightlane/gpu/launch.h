#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/platform.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::gpu {

using kernels::Status;
using kernels::Stream;

// All blocks lie on grid x, the one axis that is not limited to 65,535.
struct LaunchShape {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

// A thread for each of `items`, in blocks no larger than the work.
inline LaunchShape thread_per_item(int64_t items, int max_threads) {
  return {ceil_div(items, max_threads), static_cast<int>(least<int64_t>(items, max_threads))};
}

namespace detail {

inline int64_t max_blocks([[maybe_unused]] int threads) {
#if defined(__HIP__)
  return least<int64_t>(INT32_MAX, UINT32_MAX / threads);  // HIP counts a grid in threads.
#else
  return INT32_MAX;
#endif
}

#if defined(TIGHTLANE_CPU_WAVE_SIZE)

template <class Params>
struct Closure {
  void (*kernel)(Params);
  Params params;

  // Not instrumented: a GPU passes parameters outside the memory that a kernel addresses.
  __attribute__((no_sanitize("thread"))) static void run(const void* bytes) {
    const auto* closure = static_cast<const Closure*>(bytes);
    closure->kernel(closure->params);
  }
};

#elif defined(__CUDACC__)

inline Status status_of(cudaError_t error) {
  return error == cudaSuccess ? Status() : Status::failed(cudaGetErrorString(error));
}

#endif

}  // namespace detail

// Enqueues `kernel` and returns. It neither synchronises nor allocates, so it can be captured.
template <class Params>
Status launch(void (*kernel)(Params), const LaunchShape& shape, Stream stream, Params params) {
  if (shape.blocks == 0) return {};
  if (shape.blocks > detail::max_blocks(shape.threads)) {
    return Status::refused("the input needs %ld blocks, more than one grid holds", shape.blocks);
  }
  const auto blocks = static_cast<uint32_t>(shape.blocks);
  const auto threads = static_cast<uint32_t>(shape.threads);
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  const detail::Closure<Params> closure = {kernel, params};
  const TightlaneCpuLaunch request = {.grid = {blocks, 1, 1},
                                      .block = {threads, 1, 1},
                                      .shared_bytes = shape.shared_bytes,
                                      .wave_size = kWaveSize,
                                      .body = closure.run,
                                      .closure = &closure,
                                      .closure_bytes = sizeof(closure)};
  const char* error = tightlane_cpu_launch(&request, stream);
  return error == nullptr ? Status() : Status::failed(error);
#elif defined(__HIP__)
  void* arguments[] = {&params};
  const hipError_t error =
      hipLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(blocks), dim3(threads), arguments,
                      shape.shared_bytes, static_cast<hipStream_t>(stream));
  return error == hipSuccess ? Status() : Status::failed(hipGetErrorString(error));
#else
  void* arguments[] = {&params};
  return detail::status_of(cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), arguments,
                                            shape.shared_bytes, static_cast<cudaStream_t>(stream)));
#endif
}

}  // namespace tightlane::gpu
