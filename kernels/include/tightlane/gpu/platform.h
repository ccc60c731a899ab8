// CUDA's dialect on three platforms: nvcc, HIP, and host code for the CPU executor.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(TIGHTLANE_CPU_WAVE_SIZE)

#include "tightlane/cpu_executor.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's own names.
#define __global__
#define __launch_bounds__(...)
// `used` keeps reads of an array that nothing wrote; the alignment leaves a gap after each array.
#define __shared__ static thread_local __attribute__((used, aligned(4096)))
#define __syncthreads tightlane_cpu_barrier
#define threadIdx tightlane_cpu_thread_index()
#define blockIdx tightlane_cpu_block_index()
#define blockDim tightlane_cpu_block_size()
#define gridDim tightlane_cpu_grid_size()
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// Forced inlining and unrolling keep a GPU's arrays in registers. Here they only slow the build.
#define TIGHTLANE_DEVICE inline
#define TIGHTLANE_HOST_DEVICE inline
#define TIGHTLANE_UNROLL

#elif defined(__CUDACC__) || defined(__HIP__)

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

#define TIGHTLANE_DEVICE __device__ __forceinline__
#define TIGHTLANE_HOST_DEVICE __host__ __device__ __forceinline__
#define TIGHTLANE_UNROLL _Pragma("unroll")

#else
#error "Compile as CUDA, as HIP, or with TIGHTLANE_CPU_WAVE_SIZE set to 32 or 64."
#endif

// Nonzero only while nvcc compiles device code, which may then hold PTX up to this version.
#if defined(__CUDA_ARCH__)
#define TIGHTLANE_PTX __CUDA_ARCH__
#else
#define TIGHTLANE_PTX 0
#endif

namespace tightlane::gpu {

#if defined(TIGHTLANE_CPU_WAVE_SIZE)
inline constexpr int kWaveSize = TIGHTLANE_CPU_WAVE_SIZE;
#elif defined(__HIP__)
inline constexpr int kWaveSize = 64;
#else
inline constexpr int kWaveSize = 32;
#endif

inline constexpr int kMaxBlockThreads = 1024;

// Signed, so that they mix safely with offsets. Blocks and grids have one axis.
TIGHTLANE_DEVICE int thread_in_block() { return static_cast<int>(threadIdx.x); }
TIGHTLANE_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
TIGHTLANE_DEVICE int64_t block_in_grid() { return blockIdx.x; }
TIGHTLANE_DEVICE int64_t thread_in_grid() {
  return block_in_grid() * block_threads() + thread_in_block();
}

// The block's LaunchShape::shared_bytes, aligned to 16 bytes.
template <class T>
TIGHTLANE_DEVICE T* dynamic_shared() {
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  return static_cast<T*>(tightlane_cpu_dynamic_shared());
#else
  extern __shared__ __attribute__((aligned(16))) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
#endif
}

template <class To, class From>
TIGHTLANE_HOST_DEVICE To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

// std::array, for device code.
template <class T, int kSize>
struct Array {
  T elements[kSize];

  TIGHTLANE_HOST_DEVICE T& operator[](int index) { return elements[index]; }
  TIGHTLANE_HOST_DEVICE const T& operator[](int index) const { return elements[index]; }
};

template <int kSize>
using Floats = Array<float, kSize>;

}  // namespace tightlane::gpu
