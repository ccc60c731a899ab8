// Loads and stores of up to 16 bytes an instruction. Tails and misaligned addresses are handled
// here, so a kernel has one arithmetic path and its bits cannot depend on a tensor's placement.
#pragma once

#include "tightlane/gpu/narrow_float.h"
#include "tightlane/gpu/platform.h"

namespace tightlane::gpu {

inline constexpr int kVectorBytes = 16;

// How many elements of T one full-width access moves.
template <class T>
inline constexpr int kVectorSize = kVectorBytes / sizeof(T);

namespace detail {

template <int kBytes>
struct Unit;

template <>
struct Unit<1> {
  using Type = uint8_t;
};
template <>
struct Unit<2> {
  using Type = uint16_t;
};
template <>
struct Unit<4> {
  using Type = uint32_t;
};

#if defined(__CUDACC__)
template <>
struct Unit<8> {
  using Type = uint2;
};
template <>
struct Unit<16> {
  using Type = uint4;
};
#else
template <int kBytes>
struct Unit {
  using Type __attribute__((vector_size(kBytes))) = uint32_t;
};
#endif

TIGHTLANE_DEVICE bool is_aligned(const void* address, int bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

// The memory at `address` as whole units. The CPU faults on a misaligned one as a GPU does, and
// `volatile` keeps its compiler from narrowing an access that the executor should see in full.
template <class Word>
TIGHTLANE_DEVICE auto* as_units(const void* address) {
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  if (!is_aligned(address, sizeof(Word))) __builtin_trap();
  return static_cast<volatile Word*>(const_cast<void*>(address));
#else
  return static_cast<Word*>(const_cast<void*>(address));
#endif
}

template <class Word>
TIGHTLANE_DEVICE void store_unit(Word* target, typename Unit<sizeof(Word)>::Type unit) {
#if TIGHTLANE_PTX
  // Given an assignment, nvcc often splits a vector that it has just packed into single words.
  if constexpr (sizeof(Word) == 16) {
    asm volatile("st.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(target), "r"(unit.x), "r"(unit.y),
                 "r"(unit.z), "r"(unit.w)
                 : "memory");
    return;
  } else if constexpr (sizeof(Word) == 8) {
    asm volatile("st.v2.b32 [%0], {%1, %2};" ::"l"(target), "r"(unit.x), "r"(unit.y) : "memory");
    return;
  }
#endif
  *target = unit;
}

}  // namespace detail

// Elements of at most 4 bytes, packed as in memory. They stay packed until they are used, so a
// thread can have several loads in flight.
template <class T, int kSize>
struct Vector {
  static constexpr int kElementBytes = sizeof(T);
  static constexpr int kBytes = kSize * kElementBytes;
  static constexpr int kUnitBytes = kBytes < kVectorBytes ? kBytes : kVectorBytes;
  static constexpr int kUnits = kBytes / kUnitBytes;
  static constexpr int kPerWord = 4 / kElementBytes;
  static_assert(kBytes >= 4 && (kBytes & (kBytes - 1)) == 0);

  using Bits = typename detail::Unit<kElementBytes>::Type;
  using Unit = typename detail::Unit<kUnitBytes>::Type;

  uint32_t words[kBytes / 4];

  TIGHTLANE_DEVICE T operator[](int index) const {
    return bit_cast<T>(static_cast<Bits>(words[index / kPerWord] >> shift(index)));
  }

  // The element must still be zero.
  TIGHTLANE_DEVICE void set(int index, T value) {
    words[index / kPerWord] |= static_cast<uint32_t>(bit_cast<Bits>(value)) << shift(index);
  }

 private:
  TIGHTLANE_DEVICE static int shift(int index) { return index % kPerWord * kElementBytes * 8; }
};

// `source` must be aligned to the vector's size, or to 16 bytes if that is less.
template <int kSize, class T>
TIGHTLANE_DEVICE Vector<T, kSize> load_aligned(const T* source) {
  using Result = Vector<T, kSize>;
  using Unit = typename Result::Unit;
  Unit units[Result::kUnits];
  TIGHTLANE_UNROLL
  for (int i = 0; i < Result::kUnits; ++i) units[i] = detail::as_units<Unit>(source)[i];
  Result result;
  __builtin_memcpy(&result, units, sizeof(result));
  return result;
}

template <class T, int kSize>
TIGHTLANE_DEVICE void store_aligned(T* target, const Vector<T, kSize>& values) {
  using Unit = typename Vector<T, kSize>::Unit;
  constexpr int kUnits = Vector<T, kSize>::kUnits;
  Unit units[kUnits];
  __builtin_memcpy(units, &values, sizeof(values));
  TIGHTLANE_UNROLL
  for (int i = 0; i < kUnits; ++i) detail::store_unit(detail::as_units<Unit>(target) + i, units[i]);
}

// Reads the first `count` elements, at most kSize, at any alignment. The others are zero.
template <int kSize, class T>
TIGHTLANE_DEVICE Vector<T, kSize> load(const T* source, int count) {
  if (count >= kSize && detail::is_aligned(source, Vector<T, kSize>::kUnitBytes)) {
    return load_aligned<kSize>(source);
  }
  Vector<T, kSize> result = {};
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) {
    if (i < count) result.set(i, source[i]);
  }
  return result;
}

// Writes the first `count` elements, at most kSize, at any alignment.
template <class T, int kSize>
TIGHTLANE_DEVICE void store(T* target, const Vector<T, kSize>& values, int count) {
  if (count >= kSize && detail::is_aligned(target, Vector<T, kSize>::kUnitBytes)) {
    store_aligned(target, values);
    return;
  }
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) {
    if (i < count) target[i] = values[i];
  }
}

// The block asks for `count` elements to be brought into the L2 cache, and does not wait. Only a
// hint, and only on CUDA.
template <class T>
TIGHTLANE_DEVICE void block_prefetch([[maybe_unused]] const T* source, [[maybe_unused]] int count) {
#if TIGHTLANE_PTX
  constexpr int kLineSize = 128 / sizeof(T);
  for (int i = thread_in_block() * kLineSize; i < count; i += block_threads() * kLineSize) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(source + i));
  }
#endif
}

// How many of the `size` elements from `first` on lie before `end`.
TIGHTLANE_DEVICE int count_before(int64_t end, int64_t first, int size) {
  return static_cast<int>(greatest<int64_t>(0, least<int64_t>(end - first, size)));
}

template <class T, int kSize>
TIGHTLANE_DEVICE Floats<kSize> to_floats(const Vector<T, kSize>& values) {
  Floats<kSize> result;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) result[i] = to_float(values[i]);
  return result;
}

template <class T, int kSize>
TIGHTLANE_DEVICE Vector<T, kSize> from_floats(const Floats<kSize>& values) {
  Vector<T, kSize> result = {};
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) result.set(i, from_float<T>(values[i]));
  return result;
}

template <class T, int kSize>
TIGHTLANE_DEVICE void store_floats(T* target, const Floats<kSize>& values, int count) {
  store(target, from_floats<T>(values), count);
}

}  // namespace tightlane::gpu
