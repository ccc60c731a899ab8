#pragma once

#include "tightlane/gpu/wave.h"

namespace tightlane::gpu {

// Reduces over a block of whole waves and gives every thread the result. `over_wave` reduces a T
// over one wave, as wave_sum does; `identity` changes no result. Every thread must call it.
template <class T, class OverWave>
TIGHTLANE_DEVICE T block_reduce(T value, T identity, OverWave over_wave) {
  value = over_wave(value);
  const int waves = block_threads() / kWaveSize;
  if (waves == 1) return value;

  __shared__ T by_wave[kMaxBlockThreads / kWaveSize];
  const int lane = lane_in_wave();
  if (lane == 0) by_wave[thread_in_block() / kWaveSize] = value;
  __syncthreads();
  value = identity;
  if (lane < waves) value = by_wave[lane];
  __syncthreads();  // The next call writes the same array.
  return over_wave(value);
}

}  // namespace tightlane::gpu
