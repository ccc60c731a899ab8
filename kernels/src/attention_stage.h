// Brings queries, keys and values into shared memory, in the type that the products take.
#pragma once

#include "attention.h"
#include "tightlane/gpu/async_copy.h"
#include "tightlane/gpu/fp8.h"
#include "tightlane/gpu/matrix.h"
#include "tightlane/gpu/view.h"

namespace tightlane::kernels {

inline constexpr int kAttentionWaves = 4;
inline constexpr int kAttentionThreads = kAttentionWaves * gpu::kWaveSize;

// Vectors of any length pass through shared memory in chunks of this many elements.
inline constexpr int kChunkVectors = 16;
template <class Act>
inline constexpr int kChunkWidth = kChunkVectors * gpu::kVectorSize<Act>;

// Rows of act, e4m3fn or packed slots, told apart at run time.
template <int kAxes>
struct StoredRows {
  const uint8_t* data;
  gpu::Strides<kAxes> strides;
  DType dtype;
  int element_bytes;

  StoredRows(const Tensor& tensor)
      : data(tensor.as<const uint8_t>()),
        strides(tensor),
        dtype(tensor.dtype),
        element_bytes(dtype_bytes(dtype)) {}

  template <class... Index>
  TIGHTLANE_DEVICE const uint8_t* row(Index... index) const {
    return data + strides.offset(index...) * element_bytes;
  }
};

// `width` elements from `first` on, of the first `count` rows. A null row is not read.
struct Chunk {
  const uint8_t* const* rows;
  int count;
  DType dtype;
  int64_t first;
  int width;

  TIGHTLANE_DEVICE const uint8_t* row(int index) const {
    return index < count ? rows[index] : nullptr;
  }
};

TIGHTLANE_DEVICE int whole_fragments(int count) {
  return (count + gpu::kFragmentSize - 1) / gpu::kFragmentSize * gpu::kFragmentSize;
}

// A packed slot need not be aligned for its wider fields, so they are read as bytes.
template <class T, int kSize>
TIGHTLANE_DEVICE gpu::Floats<kSize> load_field(const uint8_t* field, int64_t first) {
  constexpr int kBytes = kSize * sizeof(T);
  const auto bytes = gpu::load<kBytes>(field + first * sizeof(T), kBytes);
  return gpu::to_floats(gpu::bit_cast<gpu::Vector<T, kSize>>(bytes));
}

// Elements of a row of e4m3fn, or of a packed slot.
template <int kSize>
TIGHTLANE_DEVICE gpu::Floats<kSize> dequantise(const uint8_t* row, bool packed, int64_t first,
                                               int count) {
  if (packed && first >= PackedSlot::kLatentWidth) {
    return load_field<gpu::BFloat16, kSize>(row + PackedSlot::kRotaryByte,
                                            first - PackedSlot::kLatentWidth);
  }
  const auto codes = gpu::load<kSize>(row + first, count);
  if (!packed) return gpu::from_e4m3fn(codes);
  const float scale =
      load_field<float, 1>(row + PackedSlot::kScalesByte, first / PackedSlot::kGroupWidth)[0];
  gpu::Floats<kSize> values = gpu::from_e4m3fn(codes);
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) values[i] *= scale;
  return values;
}

// The block starts to fill `target` with the chunk, and with zeros up to whole fragments: what lies
// there in memory may be NaN, which no weight removes. Call finish_copies before using it.
template <class Act>
TIGHTLANE_DEVICE void stage(gpu::SharedMatrix<Act> target, const Chunk chunk) {
  using namespace gpu;
  constexpr int kSize = kVectorSize<Act>;
  const int column = thread_in_block() % kChunkVectors * kSize;
  if (column >= whole_fragments(chunk.width)) return;
  const int count = chunk.width - column;
  const int64_t first = chunk.first + column;
  const bool packed = chunk.dtype == DType::kUint8;

  for (int index = thread_in_block() / kChunkVectors; index < whole_fragments(chunk.count);
       index += kAttentionThreads / kChunkVectors) {
    const uint8_t* row = count > 0 ? chunk.row(index) : nullptr;
    Act* vector = target.at(index, column);
    if (row == nullptr) {
      store_aligned(vector, Vector<Act, kSize>{});
    } else if (packed || chunk.dtype == DType::kE4m3fn) {
      store_aligned(vector, from_floats<Act>(dequantise<kSize>(row, packed, first, count)));
    } else {
      start_copy(vector, reinterpret_cast<const Act*>(row) + first, count);
    }
  }
}

}  // namespace tightlane::kernels
