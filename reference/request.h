// What a reference sees: one request, with no packing, pool or stride. It reads through a `Part`,
// which is how the harness learns what is live.
#pragma once

#include <Eigen/Core>
#include <any>

#include "reference/fates.h"

namespace tightlane {

using Table = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<double, 1, Eigen::Dynamic>;
using Column = Eigen::ArrayXd;
using Codes = Eigen::Array<Code, 1, Eigen::Dynamic>;
using TableView = Eigen::Ref<const Table>;

// All of a tensor, for rules on a whole call. References read through a `Part` instead.
Row reals_of(const Tensor& tensor);

// The rounding that a kernel's declared precision allows in one operation.
struct Rounding {
  double relative;
  double underflow;  // Absolute. It covers a flush to zero.
  double largest;

  // Relative, after this many operations in a row.
  double after(double operations) const { return std::expm1(operations * relative); }
};

Rounding coarser(const Rounding& first, const Rounding& second);

// Triton's `dot` hands float32 to the matrix cores, which ignore its last 13 bits.
inline constexpr Rounding kTf32{0x1p-10, 0x1p-126, 0x1.ffcp127};

class Request;

// A block of a tensor: some leading axes are fixed, and the rest are whole.
class Part {
 public:
  // If the next axis has a role, the result is this request's part of it.
  Part operator[](std::int64_t index) const;
  Part slice(std::int64_t begin, std::int64_t count) const;  // Along the first free axis.

  DType dtype() const { return tensor_->dtype(); }
  std::int64_t size() const { return count_; }

  Row row() const;      // All elements.
  Table table() const;  // Columns are the last axis.
  Codes codes() const;
  // For indices that only say where data lies: the same data elsewhere must give the same bits.
  Codes locate() const;
  void touch() const { read(); }  // It counts as read.
  double real() const;
  std::int64_t integer() const;

  // See `Fates::near`.
  void expect(const TableView& value, const TableView& error) const { expect(value, error, error); }
  void expect(const TableView& value, const TableView& below, const TableView& above) const;
  void expect_zero() const;
  void expect_codes(const Codes& codes, Fates::Match match = Fates::Match::kBits) const;
  void expect_code(Code code) const;  // In every element.
  // One element holds one of `allowed`, best first. Returns which, or 0 if none.
  std::size_t expect_one_of(const std::vector<Code>& allowed) const;
  // Besides its fate: the kernel drew the element with its own random numbers. The outcome is the
  // element itself unless one is given.
  void expect_drawn(const Row& probabilities, std::optional<std::int64_t> outcome = {}) const;
  void leave_unspecified() const;
  void report_broken(std::string rule) const;

  // What the kernel left here; nothing if no kernel ran.
  std::optional<Row> observed() const;

 private:
  friend class Request;
  Part(Request& request, int argument);

  Part own() const;
  Span span() const;
  const std::byte* read() const;
  void write(bool specified) const;

  Request* request_;
  const Tensor* tensor_;
  const Parameter* parameter_;
  int argument_;
  bool follows_roles_ = true;
  int axis_ = 0;  // The first free one.
  std::int64_t begin_ = 0;
  std::int64_t count_;
};

class Request {
 public:
  Request(const BoundCall& bound, Ownership& ownership, Fates* fates);
  void enter(const Lane& lane) { lane_ = lane; }

  // This request's part of a tensor: its own index, token rows or pool entry, by the axes' roles.
  Part operator[](std::string_view name);
  // The whole tensor, whose axes are then all indexed by hand.
  Part whole(std::string_view name);
  // Consecutive elements of the argument at this position in the call.
  Part elements(int argument, std::int64_t begin, std::int64_t count);
  // Of an optional argument with one element a request.
  double real_or(std::string_view name, double absent) {
    return has(name) ? (*this)[name].real() : absent;
  }

  // One fact that needs every request, found once for the call.
  template <typename Fact>
  const Fact& of_whole_call(Fact (*find)(const BoundCall&)) {
    if (!fact_.has_value()) fact_ = find(bound_);
    return std::any_cast<const Fact&>(fact_);
  }

  const BoundCall& bound() const { return bound_; }
  const Call& call() const { return bound_.call(); }
  bool has(std::string_view name) const { return call().has(name); }
  std::int64_t size(std::string_view axis) const { return bound_.size(axis); }
  std::string_view convention(std::string_view name) const { return bound_.convention(name); }
  const Lane& lane() const { return lane_; }
  std::int64_t index() const { return lane_.request; }
  bool is_tail() const { return lane_.request == kNoRequest; }
  std::int64_t first_token() const { return lane_.first_token; }
  std::int64_t tokens() const { return lane_.tokens; }
  bool padded() const { return lane_.padded; }

  const Rounding& accumulator() const { return accumulator_; }
  // Of values that are handed from one operation to the next; never finer than the accumulator.
  const Rounding& intermediate() const { return intermediate_; }
  // Of a computed factor of a matrix product; never finer than `intermediate`.
  Rounding factor() const;
  Products products() const { return bound_.contract().precision.products; }

 private:
  friend class Part;
  std::int64_t pool_position(const Axis& axis);

  const BoundCall& bound_;
  Ownership& ownership_;
  Fates* fates_;
  Lane lane_;
  std::any fact_;
  Rounding accumulator_;
  Rounding intermediate_;
};

}  // namespace tightlane
