// The threads that share one row. A team is an aligned power of two of a wave's lanes, or else a
// whole block of whole waves.
#pragma once

#include "tightlane/gpu/block.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/strided.h"

namespace tightlane::kernels {

// The least team that has `wanted` threads, or `limit` if that is less.
inline int team_size_for(int64_t wanted, int limit) {
  if (wanted <= gpu::kWaveSize) return gpu::width_for(wanted);
  return static_cast<int>(gpu::least<int64_t>(gpu::round_up(wanted, gpu::kWaveSize), limit));
}

// A team for each row. Small teams share a block, so the last block can have teams with no row.
inline gpu::LaunchShape team_per_row(int64_t rows, int team_size) {
  constexpr int kSharedBlockThreads = 128;
  return gpu::thread_per_item(rows * team_size,
                              team_size > gpu::kWaveSize ? team_size : kSharedBlockThreads);
}

// As wave_reduce, over a team. Every thread of the block must call it.
template <class T, class Combine>
TIGHTLANE_DEVICE T team_reduce(T value, T identity, Combine combine, int team_size) {
  if (team_size <= gpu::kWaveSize) return gpu::wave_reduce(value, combine, team_size);
  return gpu::block_reduce(value, identity,
                           [&](T mine) { return gpu::wave_reduce(mine, combine); });
}

// One thread's part of consecutive elements that a team takes in turns, a vector a thread.
template <class T>
struct Portion {
  static constexpr int kSize = gpu::kVectorSize<T>;
  static constexpr int kVectors = 4;
  using Packed = gpu::Vectors<T, kSize, kVectors>;
  using Values = gpu::Array<gpu::Floats<kSize>, kVectors>;

  int64_t first;
  int64_t end;
  int stride;

  // The team that covers a row with one portion a thread, if `limit` allows.
  static int team_size(int64_t length, int limit) {
    return team_size_for(gpu::ceil_div(length, int64_t{kSize} * kVectors), limit);
  }

  TIGHTLANE_DEVICE static Portion of(int64_t member, int team_size, int64_t begin, int64_t end) {
    return {begin + member * kSize, end, team_size * kSize};
  }

  TIGHTLANE_DEVICE bool empty() const { return first >= end; }
  TIGHTLANE_DEVICE Portion next() const { return {start_of(kVectors), end, stride}; }
  TIGHTLANE_DEVICE int64_t start_of(int vector) const { return first + int64_t{vector} * stride; }

  // The count_of for a strided load or store.
  TIGHTLANE_DEVICE int operator()(int vector) const {
    return gpu::count_before(end, start_of(vector), kSize);
  }

  // Elements past the end read as zero.
  TIGHTLANE_DEVICE Packed load(const T* row) const {
    return gpu::load_strided<kSize, kVectors>(row + first, stride, *this);
  }

  TIGHTLANE_DEVICE void store(T* row, const Values& values) const {
    gpu::store_strided(row + first, stride, values, *this);
  }

  // Calls visit(vector, element), skipping vectors that lie wholly past the end.
  template <class Visit>
  TIGHTLANE_DEVICE void for_each(Visit visit) const {
    TIGHTLANE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      if (start_of(vector) >= end) continue;
      TIGHTLANE_UNROLL
      for (int element = 0; element < kSize; ++element) visit(vector, element);
    }
  }
};

}  // namespace tightlane::kernels
