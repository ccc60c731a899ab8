// Hopper's clusters: blocks that run together and reach each other's shared memory. CUDA only.
#pragma once

#include <optional>

#include "tightlane/gpu/block.h"
#include "tightlane/gpu/launch.h"

#if defined(__CUDACC__)

namespace tightlane::gpu {

inline constexpr int kMaxClusterBlocks = 16;

// Every thread of the cluster calls this once, early, and cluster_reduce once after it. A block may
// write to another only when that one has started; announcing it early hides the wait.
TIGHTLANE_DEVICE void cluster_announce_start() {
#if TIGHTLANE_PTX >= 900
  __cluster_barrier_arrive_relaxed();
#endif
}

// As block_reduce, over the whole cluster.
template <class T, class OverWave>
TIGHTLANE_DEVICE T cluster_reduce(T value, T identity, OverWave over_wave) {
  value = block_reduce(value, identity, over_wave);
#if TIGHTLANE_PTX >= 900
  __shared__ T by_block[kMaxClusterBlocks];
  const int blocks = static_cast<int>(__clusterSizeInBlocks());
  __cluster_barrier_wait();
  // Blocks push and then read only their own copy, so none has to outlive the others.
  if (thread_in_block() < blocks) {
    T* peer = static_cast<T*>(__cluster_map_shared_rank(by_block, thread_in_block()));
    peer[__clusterRelativeBlockRank()] = value;
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  value = identity;
  if (lane_in_wave() < blocks) value = by_block[lane_in_wave()];
#else
  __trap();
#endif
  return over_wave(value);
}

// Launches in clusters of `cluster_blocks` consecutive blocks. Gives nothing, and does nothing, if
// the current device cannot run that shape or would run `kernel` from PTX that has no clusters.
template <class Params>
std::optional<Status> launch_clusters(void (*kernel)(Params), const LaunchShape& shape,
                                      int cluster_blocks, Stream stream, const Params& params) {
  if (shape.blocks == 0) return Status();
  if (shape.blocks > detail::max_blocks(shape.threads)) return std::nullopt;

  cudaFuncAttributes compiled;
  cudaError_t error = cudaFuncGetAttributes(&compiled, kernel);
  if (error != cudaSuccess) return detail::status_of(error);
  if (compiled.ptxVersion < 90) return std::nullopt;

  int device = 0;
  int shared_limit = 0;
  error = cudaGetDevice(&device);
  if (error == cudaSuccess) {
    error = cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  }
  if (error != cudaSuccess) return detail::status_of(error);
  shared_limit -= static_cast<int>(compiled.sharedSizeBytes);
  if (shape.shared_bytes > static_cast<size_t>(shared_limit)) return std::nullopt;

  cudaLaunchAttribute cluster = {.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {static_cast<unsigned>(cluster_blocks), 1, 1};
  const cudaLaunchConfig_t config = {.gridDim = dim3(static_cast<unsigned>(shape.blocks)),
                                     .blockDim = dim3(shape.threads),
                                     .dynamicSmemBytes = shape.shared_bytes,
                                     .stream = static_cast<cudaStream_t>(stream),
                                     .attrs = &cluster,
                                     .numAttrs = 1};
  // The limit rather than this launch's need: other host threads launch the same kernel.
  error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_limit);
  if (error == cudaSuccess) {
    error = cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }
  int resident = 0;
  if (error == cudaSuccess) error = cudaOccupancyMaxActiveClusters(&resident, kernel, &config);
  if (error != cudaSuccess) return detail::status_of(error);
  if (resident == 0) return std::nullopt;
  return detail::status_of(cudaLaunchKernelEx(&config, kernel, params));
}

}  // namespace tightlane::gpu

#endif
