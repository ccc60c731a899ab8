#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace tightlane {

using Shape = std::vector<std::int64_t>;

inline constexpr int kMaxRank = 6;
inline constexpr std::int64_t kMaxFarBytes = std::int64_t{40} << 30;

std::int64_t product(std::span<const std::int64_t> extents);

// Where a tensor's elements lie in a kernel's memory. The default is dense and 256-byte aligned.
struct Placement {
  Shape gaps;               // For each axis, the dead elements added to its stride; or empty.
  std::int64_t offset = 0;  // In elements, from a 256-byte boundary.

  Shape order;  // The axes from outermost to innermost in memory; or empty. The last stays last.
  // If not 0, the kernel sees this stride on the outermost axis, with no memory between its slabs.
  std::int64_t far_stride = 0;
  std::string overwrites;  // For an output: the input whose buffer, and placement, it has.
  // The tensor is a pool and stays contiguous: its entries lie that far apart in a huge one.
  bool relocates = false;

  bool operator==(const Placement&) const = default;
};

// Dense and row-major on the host. Copies share their contents until one is written.
class Tensor {
 public:
  // A pure output: it has no contents before the call.
  static Tensor output(DType dtype, Shape shape);
  static Tensor zeros(DType dtype, Shape shape);
  static Tensor of(DType dtype, Shape shape, const std::vector<double>& reals);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  int element_bytes() const { return format_of(dtype_).bytes; }
  bool has_contents() const { return contents_ != nullptr; }

  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes();

  Code code(std::int64_t index) const { return load_code(dtype_, contents_->data(), index); }
  double real(std::int64_t index) const { return decode(dtype_, code(index)); }
  void fill_code(std::int64_t begin, std::int64_t count, Code code);
  void set_code(std::int64_t index, Code code) { fill_code(index, 1, code); }
  void set_real(std::int64_t index, double real) { set_code(index, encode(dtype_, real)); }

  // The same placement and kind with another type or shape. Any contents are zero.
  Tensor like(DType dtype, Shape shape) const;

  // The position along each axis of a row-major index.
  Shape position_of(std::int64_t index) const;

  const Placement& placement() const { return placement_; }
  void place(Placement placement) { placement_ = std::move(placement); }
  int axis_in_memory(int depth) const {
    return placement_.order.empty() ? depth : static_cast<int>(placement_.order[depth]);
  }
  bool is_dense() const { return placement_.order.empty() && placed_size() == size_; }
  // These two leave out `far_stride`: they describe the compact image.
  Shape strides() const;
  // Elements from the first to just past the last, gaps included.
  std::int64_t placed_size() const;

  bool operator==(const Tensor& other) const;

 private:
  Tensor(DType dtype, Shape shape);

  DType dtype_;
  Shape shape_;
  std::int64_t size_;
  Placement placement_;
  std::shared_ptr<std::vector<std::byte>> contents_;
};

// For bytes that are no element of a tensor: "past the end of x, at byte 8 of its 8".
std::string describe_miss(std::string_view tensor, std::int64_t offset, std::int64_t bytes,
                          std::int64_t tensor_bytes);

}  // namespace tightlane
