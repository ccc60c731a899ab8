#include "core/tensor.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace tightlane {

std::int64_t product(std::span<const std::int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(product(shape_)) {}

Tensor Tensor::output(DType dtype, Shape shape) { return {dtype, std::move(shape)}; }

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  tensor.contents_ =
      std::make_shared<std::vector<std::byte>>(tensor.size() * tensor.element_bytes());
  return tensor;
}

Tensor Tensor::of(DType dtype, Shape shape, const std::vector<double>& reals) {
  Tensor tensor = zeros(dtype, std::move(shape));
  store_reals(dtype, tensor.mutable_bytes().data(), std::min(tensor.size(), std::ssize(reals)),
              reals.data());
  return tensor;
}

std::span<const std::byte> Tensor::bytes() const {
  if (!contents_) return {};
  return *contents_;
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (contents_.use_count() > 1) contents_ = std::make_shared<std::vector<std::byte>>(*contents_);
  return *contents_;
}

void Tensor::fill_code(std::int64_t begin, std::int64_t count, Code code) {
  std::byte* elements = mutable_bytes().data();
  for (std::int64_t index = begin; index < begin + count; ++index) {
    store_code(dtype_, elements, index, code);
  }
}

Tensor Tensor::like(DType dtype, Shape shape) const {
  Tensor tensor = has_contents() ? zeros(dtype, std::move(shape)) : output(dtype, std::move(shape));
  if (tensor.rank() == rank()) tensor.placement_ = placement_;
  return tensor;
}

Shape Tensor::position_of(std::int64_t index) const {
  Shape position(shape_.size());
  for (int axis = rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape_[axis];
    index /= shape_[axis];
  }
  return position;
}

Shape Tensor::strides() const {
  Shape strides(shape_.size());
  std::int64_t inner = 1;
  for (int depth = rank() - 1; depth >= 0; --depth) {
    const int axis = axis_in_memory(depth);
    strides[axis] = inner + (placement_.gaps.empty() ? 0 : placement_.gaps[axis]);
    inner = strides[axis] * std::max<std::int64_t>(shape_[axis], 1);
  }
  return strides;
}

std::int64_t Tensor::placed_size() const {
  if (placement_.gaps.empty() || size_ == 0) return size_;
  const Shape steps = strides();
  std::int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) last += (shape_[axis] - 1) * steps[axis];
  return last + 1;
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ && placement_ == other.placement_ &&
         (contents_ == other.contents_ ||
          (contents_ && other.contents_ && *contents_ == *other.contents_));
}

std::string describe_miss(std::string_view tensor, std::int64_t offset, std::int64_t bytes,
                          std::int64_t tensor_bytes) {
  const char* where = offset + bytes > tensor_bytes ? "past the end" : "in a gap between the rows";
  return fmt::format("{} of {}, at byte {} of its {}", offset < 0 ? "before the start" : where,
                     tensor, offset, tensor_bytes);
}

}  // namespace tightlane
