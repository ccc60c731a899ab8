// A validated Tensor as a kernel takes it: a pointer and 64-bit strides. An absent tensor gives a
// null pointer.
#pragma once

#include <optional>

#include "tightlane/gpu/narrow_float.h"
#include "tightlane/gpu/vector.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::gpu {

using kernels::DType;
using kernels::Tensor;

// The strides of a tensor's first kAxes axes.
template <int kAxes>
struct Strides {
  int64_t by_axis[kAxes] = {};

  Strides() = default;
  explicit Strides(const Tensor& tensor) {
    for (int axis = 0; axis < kAxes; ++axis) by_axis[axis] = tensor.strides[axis];
  }

  template <class... Index>
  TIGHTLANE_DEVICE int64_t offset(Index... index) const {
    static_assert(sizeof...(Index) == kAxes);
    int64_t sum = 0;
    int axis = 0;
    ((sum += by_axis[axis++] * index), ...);
    return sum;
  }
};

// Contiguous rows, chosen by an index on each of kAxes leading axes.
template <class T, int kAxes>
struct Rows {
  T* data = nullptr;
  Strides<kAxes> strides;

  Rows(const Tensor& tensor) : data(tensor.as<T>()), strides(tensor) {}
  Rows(const std::optional<Tensor>& tensor) : Rows(tensor.value_or(Tensor())) {}

  TIGHTLANE_DEVICE int64_t stride(int axis) const { return strides.by_axis[axis]; }

  template <class... Index>
  TIGHTLANE_DEVICE T* row(Index... index) const {
    return data + strides.offset(index...);
  }
};

template <class T>
T* data_or_null(const std::optional<Tensor>& tensor) {
  return tensor ? tensor->as<T>() : nullptr;
}

// Calls `function` with a value of the element type of an activation dtype: bf16, f16 or f32.
template <class Function>
auto with_act_type(DType dtype, Function function) {
  if (dtype == DType::kBFloat16) return function(BFloat16());
  if (dtype == DType::kFloat16) return function(Float16());
  return function(float());
}

// The same for a copy, which needs only an integer of the dtype's width.
template <class Function>
auto with_bits_type(DType dtype, Function function) {
  if (dtype == DType::kFloat32) return function(uint32_t());
  return function(uint16_t());
}

// Rows of bf16, f16 or f32, told apart at run time. For small inputs this costs less than one more
// template parameter, but each load completes before the next one starts.
template <int kAxes>
struct FloatRows {
  const void* data = nullptr;
  DType dtype;
  Strides<kAxes> strides;

  FloatRows(const Tensor& tensor) : data(tensor.data), dtype(tensor.dtype), strides(tensor) {}
  FloatRows(const std::optional<Tensor>& tensor) : FloatRows(tensor.value_or(Tensor())) {}

  TIGHTLANE_DEVICE float at(int64_t offset) const {
    if (dtype == DType::kBFloat16) return to_float(as<BFloat16>()[offset]);
    if (dtype == DType::kFloat16) return to_float(as<Float16>()[offset]);
    return as<float>()[offset];
  }

  template <int kSize>
  TIGHTLANE_DEVICE Floats<kSize> at(int64_t offset, int count) const {
    if (dtype == DType::kBFloat16) return to_floats(load<kSize>(as<BFloat16>() + offset, count));
    if (dtype == DType::kFloat16) return to_floats(load<kSize>(as<Float16>() + offset, count));
    return to_floats(load<kSize>(as<float>() + offset, count));
  }

  template <class T>
  TIGHTLANE_DEVICE const T* as() const {
    return static_cast<const T*>(data);
  }
};

}  // namespace tightlane::gpu
