#include "validator.h"

#include <cstdio>
#include <cstring>

namespace tightlane::kernels {
namespace {

// Words joined by a separator, for a message.
class WordList {
 public:
  explicit WordList(const char* separator) : separator_(separator) {}

  void add(const char* word) {
    const size_t used = std::strlen(text_);
    std::snprintf(text_ + used, sizeof(text_) - used, "%s%s", used == 0 ? "" : separator_, word);
  }

  const char* text() const { return text_; }

 private:
  const char* separator_;
  char text_[128] = {};
};

}  // namespace

void Validator::tensor(const char* name, const Tensor& tensor, DTypes dtypes, Shape shape) {
  if (ok()) check_shape(name, tensor, shape);
  any_shape(name, tensor, dtypes);
}

void Validator::tensor(const char* name, const std::optional<Tensor>& tensor, DTypes dtypes,
                       Shape shape) {
  if (tensor) this->tensor(name, *tensor, dtypes, shape);
}

void Validator::fixed_length(const char* name, const std::optional<Tensor>& tensor, DTypes dtypes,
                             int64_t length) {
  if (!tensor) return;
  require(tensor->rank == 1, "%s has rank %d; expected shape [%ld]", name, tensor->rank, length);
  require(tensor->shape[0] == length, "%s has shape [%ld]; expected [%ld]", name, tensor->shape[0],
          length);
  any_shape(name, *tensor, dtypes);
}

void Validator::any_shape(const char* name, const Tensor& tensor, DTypes dtypes) {
  require(tensor.rank >= 0 && tensor.rank <= Tensor::kMaxRank, "%s has rank %d; the limit is %d",
          name, tensor.rank, Tensor::kMaxRank);
  require(static_cast<int>(tensor.dtype) < kDTypeCount, "%s has an unknown dtype", name);
  if (!ok()) return;
  check_dtype(name, tensor.dtype, dtypes);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    require(tensor.shape[axis] >= 0, "%s has size %ld on axis %d", name, tensor.shape[axis], axis);
  }
  if (tensor.element_count() == 0) return;

  require(tensor.data != nullptr, "%s is not empty, but its data is null", name);
  const int bytes = dtype_bytes(tensor.dtype);
  require(reinterpret_cast<uintptr_t>(tensor.data) % bytes == 0,
          "%s is not aligned to its elements of %d bytes", name, bytes);
  const int last = tensor.rank - 1;
  if (last >= 0 && tensor.shape[last] > 1) {
    require(tensor.strides[last] == 1, "%s has stride %ld on its last axis; expected 1", name,
            tensor.strides[last]);
  }
}

void Validator::at_least_one(const Axis& axis) {
  require(axis.size >= 1, "%s has %s = %ld; expected at least 1", axis.source, axis.name,
          axis.size);
}

void Validator::at_most(const Axis& axis, int64_t limit) {
  require(axis.size <= limit, "%s has %s = %ld; the limit is %ld", axis.source, axis.name,
          axis.size, limit);
}

DType Validator::fp8_dtype(Fp8Format format) {
  if (format == Fp8Format::kE4m3fnuz) return DType::kE4m3fnuz;
  if (format == Fp8Format::kE5m2) return DType::kE5m2;
  if (format == Fp8Format::kE5m2fnuz) return DType::kE5m2fnuz;
  require(format == Fp8Format::kE4m3fn,
          "fp8_format is %s; expected e4m3fn, e4m3fnuz, e5m2 or e5m2fnuz",
          format == Fp8Format::kNone ? "none" : "unknown");
  return DType::kE4m3fn;
}

void Validator::check_dtype(const char* name, DType dtype, DTypes allowed) {
  if (allowed.has(dtype)) return;
  WordList expected(" or ");
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto candidate = static_cast<DType>(index);
    if (allowed.has(candidate)) expected.add(dtype_name(candidate));
  }
  const bool decided = allowed.source != nullptr;
  status_ =
      Status::refused("%s has dtype %s; expected %s%s%s", name, dtype_name(dtype), expected.text(),
                      decided ? ", given " : "", decided ? allowed.source : "");
}

void Validator::check_shape(const char* name, const Tensor& tensor, Shape shape) {
  if (tensor.rank != static_cast<int>(shape.size())) {
    WordList expected(", ");
    for (const Axis* axis : shape) expected.add(axis->name);
    status_ =
        Status::refused("%s has rank %d; expected shape [%s]", name, tensor.rank, expected.text());
    return;
  }
  int index = 0;
  for (Axis* axis : shape) {
    const int64_t size = tensor.shape[index];
    if (axis->source == nullptr) *axis = {axis->name, size, name};
    require(size == axis->size, "%s has size %ld on axis %d; expected %s = %ld, given %s", name,
            size, index, axis->name, axis->size, axis->source);
    ++index;
  }
}

}  // namespace tightlane::kernels
