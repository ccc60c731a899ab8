#pragma once

#include <cstdint>
#include <initializer_list>

namespace tightlane::kernels {

// A cudaStream_t or a hipStream_t.
using Stream = void*;

enum class DType : uint8_t {
  kBool,
  kUint8,
  kInt32,
  kInt64,
  kBFloat16,
  kFloat16,
  kFloat32,
  kFloat64,
  kE4m3fn,
  kE4m3fnuz,
  kE5m2,
  kE5m2fnuz,
};
inline constexpr int kDTypeCount = static_cast<int>(DType::kE5m2fnuz) + 1;

const char* dtype_name(DType dtype);
int dtype_bytes(DType dtype);

// A view of memory that the caller owns. The last axis must be contiguous; the others may have any
// stride, and `data` needs only an element's alignment. An empty tensor's `data` may be null.
struct Tensor {
  static constexpr int kMaxRank = 8;

  void* data = nullptr;
  DType dtype = DType::kFloat32;
  int rank = 0;
  int64_t shape[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};  // In elements.

  // A row-major tensor with no gaps.
  static Tensor contiguous(void* data, DType dtype, std::initializer_list<int64_t> shape);

  int64_t element_count() const;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace tightlane::kernels
