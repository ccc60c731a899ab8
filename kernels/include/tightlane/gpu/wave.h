// Exchanges between the lanes of a wave. Every lane that has not returned must make the same call.
// `width` is a power of two up to kWaveSize; each aligned group of that many lanes works apart.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/platform.h"

namespace tightlane::gpu {

TIGHTLANE_DEVICE int lane_in_wave() { return static_cast<int>(threadIdx.x % kWaveSize); }

// The least width that gives each of `count` items a lane, or `limit` if that is less.
inline int width_for(int64_t count, int limit = kWaveSize) {
  int width = 1;
  while (width < count && width < limit) width *= 2;
  return width;
}

namespace detail {

#if defined(TIGHTLANE_CPU_WAVE_SIZE)
using ShuffleWord = uint64_t;

// Not instrumented: the executor's array stands for registers, not for memory.
__attribute__((no_sanitize("thread"))) inline ShuffleWord shuffle_word(ShuffleWord word, int lane) {
  return tightlane_cpu_exchange(word)[lane];
}

// Each exchange costs every lane a fiber switch, so one lane folds its group's values between two
// exchanges. It pairs them as wave_reduce's shuffles do, which gives the same bits.
template <class T, class Combine>
__attribute__((no_sanitize("thread"))) T reduce_in_one_lane(T value, Combine combine, int width) {
  static thread_local T by_thread[kMaxBlockThreads];
  T* mine = by_thread + thread_in_block();
  *mine = value;
  tightlane_cpu_exchange(0);
  if (thread_in_block() % width == 0) {
    for (int distance = width / 2; distance > 0; distance /= 2) {
      for (int lane = 0; lane < distance; ++lane) {
        mine[lane] = combine(T(mine[lane]), T(mine[lane + distance]));
      }
    }
    for (int lane = 1; lane < width; ++lane) mine[lane] = *mine;
  }
  tightlane_cpu_exchange(0);
  return *mine;
}
#else
using ShuffleWord = uint32_t;

TIGHTLANE_DEVICE ShuffleWord shuffle_word(ShuffleWord word, int lane) {
#if defined(__HIP__)
  return __shfl(word, lane);
#else
  return __shfl_sync(0xFFFFFFFF, word, lane);
#endif
}
#endif

}  // namespace detail

// The `value` of another lane, for any trivially copyable T.
template <class T>
TIGHTLANE_DEVICE T shuffle(T value, int source_lane) {
  constexpr int kWords = ceil_div(sizeof(T), sizeof(detail::ShuffleWord));
  detail::ShuffleWord words[kWords] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  TIGHTLANE_UNROLL
  for (int i = 0; i < kWords; ++i) words[i] = detail::shuffle_word(words[i], source_lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// `combine` must be commutative. The order is fixed, and every lane gets the same bits.
template <class T, class Combine>
TIGHTLANE_DEVICE T wave_reduce(T value, Combine combine, int width = kWaveSize) {
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  return width == 1 ? value : detail::reduce_in_one_lane(value, combine, width);
#else
  for (int distance = width / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle(value, lane_in_wave() ^ distance));
  }
  return value;
#endif
}

TIGHTLANE_DEVICE float wave_sum(float value, int width = kWaveSize) {
  return wave_reduce(value, [](float a, float b) { return a + b; }, width);
}

// Several sums at once, so that their shuffles overlap.
template <int kSize>
TIGHTLANE_DEVICE Floats<kSize> wave_sum(const Floats<kSize>& values, int width = kWaveSize) {
  const auto add = [](Floats<kSize> a, const Floats<kSize>& b) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) a[i] += b[i];
    return a;
  };
  return wave_reduce(values, add, width);
}

// Ignores NaN.
TIGHTLANE_DEVICE float wave_max(float value, int width = kWaveSize) {
  return wave_reduce(value, [](float a, float b) { return max_ignoring_nan(a, b); }, width);
}

// The sum over this lane and the lower lanes of its group.
TIGHTLANE_DEVICE float wave_prefix_sum(float value, int width = kWaveSize) {
  const int lane = lane_in_wave();
  for (int distance = 1; distance < width; distance *= 2) {
    const bool has_source = (lane & (width - 1)) >= distance;
    const float lower = shuffle(value, has_source ? lane - distance : lane);
    if (has_source) value += lower;
  }
  return value;
}

}  // namespace tightlane::gpu
