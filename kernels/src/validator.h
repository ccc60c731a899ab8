#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// An axis of an op. The first tensor that has it gives it its size; the others must agree.
struct Axis {
  const char* name;
  int64_t size = 0;
  const char* source = nullptr;  // The argument that the size came from; null until one has.
};

// A set of dtypes, and the argument that decided it, if one did.
struct DTypes {
  uint32_t mask;
  const char* source;

  constexpr DTypes(DType dtype, const char* decided_by = nullptr)
      : mask(1u << static_cast<int>(dtype)), source(decided_by) {}

  constexpr bool has(DType dtype) const { return (mask & DTypes(dtype).mask) != 0; }

  constexpr DTypes operator|(DTypes other) const {
    other.mask |= mask;
    if (source != nullptr) other.source = source;
    return other;
  }
};

inline constexpr DTypes kActTypes = DTypes(DType::kBFloat16) | DType::kFloat16 | DType::kFloat32;
inline constexpr DTypes kIndexTypes = DTypes(DType::kInt32) | DType::kInt64;

// Checks an op's arguments in order and keeps the first refusal. After one, axes may be unsized, so
// arithmetic on sizes must not assume that earlier checks held.
class Validator {
 public:
  using Shape = std::initializer_list<Axis*>;

  void tensor(const char* name, const Tensor& tensor, DTypes dtypes, Shape shape);
  void tensor(const char* name, const std::optional<Tensor>& tensor, DTypes dtypes, Shape shape);

  // A tensor of rank 1 whose length the op fixes.
  void fixed_length(const char* name, const std::optional<Tensor>& tensor, DTypes dtypes,
                    int64_t length);

  // All that `tensor` checks, for any shape.
  void any_shape(const char* name, const Tensor& tensor, DTypes dtypes);

  void at_least_one(const Axis& axis);
  void at_most(const Axis& axis, int64_t limit);

  // The dtype of one of the four FP8 formats. Refuses any other value.
  DType fp8_dtype(Fp8Format format);

  // Refuses with a printf-style message unless `holds`.
  template <class... Values>
  void require(bool holds, const char* format, Values... values) {
    if (holds || !ok()) return;
    if constexpr (sizeof...(Values) == 0) {
      status_ = Status::refused("%s", format);
    } else {
      status_ = Status::refused(format, values...);
    }
  }

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

 private:
  void check_dtype(const char* name, DType dtype, DTypes allowed);
  void check_shape(const char* name, const Tensor& tensor, Shape shape);

  Status status_;
};

}  // namespace tightlane::kernels
