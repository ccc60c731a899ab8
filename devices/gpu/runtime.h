// CUDA's and HIP's runtimes differ here mostly by their prefix.
#pragma once

#include <string>

#include "core/error.h"

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
using DeviceProperties = hipDeviceProp_t;
inline auto allocate_pinned(void** memory, size_t bytes) { return hipHostMalloc(memory, bytes, 0); }
inline auto free_pinned(void* memory) { return hipHostFree(memory); }
inline std::string architecture_of(const DeviceProperties& card) { return card.gcnArchName; }

#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
using DeviceProperties = cudaDeviceProp;
inline auto allocate_pinned(void** memory, size_t bytes) { return cudaMallocHost(memory, bytes); }
inline auto free_pinned(void* memory) { return cudaFreeHost(memory); }
inline std::string architecture_of(const DeviceProperties& card) {
  return fmt::format("sm_{}{}", card.major, card.minor);
}
#endif

namespace tightlane {

inline std::string failure_of(GPU(Error_t) status) {
  if (status == GPU(Success)) return {};
  static_cast<void>(GPU(GetLastError)());  // Or the next call would report it again.
  return GPU(GetErrorString)(status);
}

inline void check(GPU(Error_t) status) {
  if (status != GPU(Success)) throw Error("the GPU reports: {}", failure_of(status));
}

}  // namespace tightlane
