#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {
namespace {

struct DTypeFacts {
  const char* name;
  int bytes;
};

constexpr DTypeFacts kDTypes[kDTypeCount] = {
    {"bool", 1},     {"uint8", 1},    {"int32", 4},   {"int64", 8},
    {"bfloat16", 2}, {"float16", 2},  {"float32", 4}, {"float64", 8},
    {"e4m3fn", 1},   {"e4m3fnuz", 1}, {"e5m2", 1},    {"e5m2fnuz", 1},
};

}  // namespace

const char* dtype_name(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

int dtype_bytes(DType dtype) { return kDTypes[static_cast<int>(dtype)].bytes; }

Tensor Tensor::contiguous(void* data, DType dtype, std::initializer_list<int64_t> shape) {
  Tensor tensor = {.data = data, .dtype = dtype, .rank = static_cast<int>(shape.size())};
  if (tensor.rank > kMaxRank) return tensor;  // Every op refuses its rank.
  int64_t stride = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.shape[axis] = shape.begin()[axis];
    tensor.strides[axis] = stride;
    stride *= tensor.shape[axis];
  }
  return tensor;
}

int64_t Tensor::element_count() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
  return count;
}

}  // namespace tightlane::kernels
