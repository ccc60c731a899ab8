// Several vectors of one thread, a fixed stride apart.
#pragma once

#include "tightlane/gpu/vector.h"

namespace tightlane::gpu {

template <class T, int kSize, int kCount>
using Vectors = Array<Vector<T, kSize>, kCount>;

namespace detail {

template <int kSize, int kCount, class T, class CountOf>
TIGHTLANE_DEVICE bool all_whole(const T* first, int64_t stride, CountOf count_of) {
  const uintptr_t either = reinterpret_cast<uintptr_t>(first) | stride * sizeof(T);
  return either % Vector<T, kSize>::kUnitBytes == 0 && count_of(0) >= kSize &&
         count_of(kCount - 1) >= kSize;
}

}  // namespace detail

// As `load` on kCount vectors `stride` elements apart, but with one test in the common case.
// count_of(i) is the count of vector i; if the first and the last are whole, all must be.
template <int kSize, int kCount, class T, class CountOf>
TIGHTLANE_DEVICE Vectors<T, kSize, kCount> load_strided(const T* first, int64_t stride,
                                                        CountOf count_of) {
  Vectors<T, kSize, kCount> result;
  if (detail::all_whole<kSize, kCount>(first, stride, count_of)) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kCount; ++i) result[i] = load_aligned<kSize>(first + i * stride);
  } else {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kCount; ++i) result[i] = load<kSize>(first + i * stride, count_of(i));
  }
  return result;
}

// The counterpart of load_strided. It rounds each value to T.
template <class T, int kSize, int kCount, class CountOf>
TIGHTLANE_DEVICE void store_strided(T* first, int64_t stride,
                                    const Array<Floats<kSize>, kCount>& values, CountOf count_of) {
  if (detail::all_whole<kSize, kCount>(first, stride, count_of)) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kCount; ++i) store_aligned(first + i * stride, from_floats<T>(values[i]));
  } else {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kCount; ++i) store_floats(first + i * stride, values[i], count_of(i));
  }
}

// The count_of of a rectangle: `count` elements in each of the first `rows` vectors.
struct Rectangle {
  int rows;
  int count;

  TIGHTLANE_DEVICE int operator()(int row) const { return row < rows ? count : 0; }
};

}  // namespace tightlane::gpu
