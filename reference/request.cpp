#include "reference/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace tightlane {
namespace {

Rounding rounding_of(DType dtype, double slack) {
  const Format& format = format_of(dtype);
  // Half precision keeps its denormals on every GPU; the other two may be flushed.
  return {.relative = slack * power_of_two(-format.fraction_bits - 1),
          .underflow = slack * (dtype == DType::kFloat16 ? 0x1p-25 : 0x1p-126),
          .largest = format.largest};
}

void record(std::vector<Span>& spans, const Span& span) {
  if (span.count > 0) spans.push_back(span);
}

void require(bool holds) {
  if (!holds) throw std::logic_error("a reference addressed a tensor outside its shape");
}

}  // namespace

Rounding coarser(const Rounding& first, const Rounding& second) {
  return {std::max(first.relative, second.relative), std::max(first.underflow, second.underflow),
          std::min(first.largest, second.largest)};
}

Row reals_of(const Tensor& tensor) {
  Row values(tensor.size());
  load_reals(tensor.dtype(), tensor.bytes().data(), tensor.size(), values.data());
  return values;
}

Part::Part(Request& request, int argument)
    : request_(&request),
      tensor_(request.call().arguments.at(argument).tensor()),
      parameter_(request.bound_.schema().parameter(request.call().arguments[argument].name)),
      argument_(argument),
      count_(tensor_->size()) {}

Part Part::operator[](std::int64_t index) const {
  Part part = slice(index, 1);
  ++part.axis_;
  return part.own();
}

Part Part::own() const {
  if (!follows_roles_ || parameter_->has_any_shape || axis_ >= tensor_->rank()) return *this;
  const Axis* axis = request_->bound_.schema().sole_axis(parameter_->extents[axis_]);
  const Lane& lane = request_->lane_;
  switch (axis != nullptr ? axis->role : AxisRole::kFeature) {
    case AxisRole::kToken:
      return slice(lane.first_token, lane.tokens);
    case AxisRole::kRequest:
      return (*this)[lane.request];
    case AxisRole::kSlot:
      return (*this)[request_->pool_position(*axis)];
    default:
      return *this;
  }
}

Part Part::slice(std::int64_t begin, std::int64_t count) const {
  require(axis_ < tensor_->rank());
  const std::int64_t inner = product(std::span(tensor_->shape()).subspan(axis_ + 1));
  require(begin >= 0 && count >= 0 && (begin + count) * inner <= count_);
  Part part = *this;
  part.begin_ += begin * inner;
  part.count_ = count * inner;
  return part;
}

Span Part::span() const { return {argument_, begin_, count_, request_->lane_.request}; }

const std::byte* Part::read() const {
  record(request_->ownership_.reads, span());
  return tensor_->bytes().data() + begin_ * tensor_->element_bytes();
}

void Part::write(bool specified) const {
  Span written = span();
  written.is_result_bearing = specified;
  record(request_->ownership_.writes, written);
}

Row Part::row() const {
  Row values(count_);
  load_reals(dtype(), read(), count_, values.data());
  return values;
}

Table Part::table() const {
  const std::int64_t columns = tensor_->shape().back();
  Table values(count_ / columns, columns);
  load_reals(dtype(), read(), count_, values.data());
  return values;
}

Codes Part::codes() const {
  Codes codes(count_);
  load_codes(dtype(), read(), count_, codes.data());
  return codes;
}

Codes Part::locate() const {
  Codes found = codes();
  if (count_ > 0) request_->ownership_.reads.back().is_result_bearing = false;
  return found;
}

std::int64_t Part::integer() const {
  require(count_ == 1);
  return load_code(dtype(), read(), 0);
}

double Part::real() const { return decode(dtype(), integer()); }

void Part::expect(const TableView& value, const TableView& below, const TableView& above) const {
  require(value.size() == count_ && below.size() == count_ && above.size() == count_);
  bool specified = true;
  if (Fates* fates = request_->fates_) {
    Span line = span();
    line.count = value.cols();
    for (Eigen::Index row = 0; row < value.rows(); ++row, line.begin += line.count) {
      specified &=
          fates->near(line, value.row(row).data(), below.row(row).data(), above.row(row).data());
    }
  }
  write(specified);
}

void Part::expect_zero() const {
  const Row zeros = Row::Zero(count_);
  expect(zeros, zeros);
}

void Part::expect_codes(const Codes& codes, Fates::Match match) const {
  require(codes.size() == count_);
  if (Fates* fates = request_->fates_) fates->exact(span(), codes.data(), match, {});
  write(true);
}

void Part::expect_code(Code code) const { expect_codes(Codes::Constant(count_, code)); }

std::size_t Part::expect_one_of(const std::vector<Code>& allowed) const {
  require(count_ == 1 && !allowed.empty());
  write(true);
  Fates* fates = request_->fates_;
  if (fates == nullptr) return 0;
  fates->choice(span(), allowed);
  const Code got = load_code(dtype(), fates->observed(argument_), begin_);
  const auto found = std::ranges::find(allowed, got);
  if (found != allowed.end()) {
    fates->exact(span(), &got, Fates::Match::kBits, {});
    return found - allowed.begin();
  }
  constexpr std::size_t kShown = 8;
  const auto shown = std::span(allowed).first(std::min(allowed.size(), kShown));
  const std::string note =
      fmt::format("any of {}{}", fmt::join(shown, ", "), allowed.size() > kShown ? ", ..." : "");
  fates->exact(span(), allowed.data(), Fates::Match::kBits, allowed.size() > 1 ? note : "");
  return 0;
}

void Part::expect_drawn(const Row& probabilities, std::optional<std::int64_t> outcome) const {
  require(count_ == 1);
  Fates* fates = request_->fates_;
  if (fates == nullptr) return;
  fates->drawn(span(), std::span(probabilities.data(), probabilities.size()),
               outcome.value_or(load_code(dtype(), fates->observed(argument_), begin_)));
}

void Part::leave_unspecified() const {
  if (Fates* fates = request_->fates_) fates->unspecified(span());
  write(false);
}

void Part::report_broken(std::string rule) const {
  if (Fates* fates = request_->fates_) fates->broken(span(), std::move(rule));
}

std::optional<Row> Part::observed() const {
  if (request_->fates_ == nullptr) return std::nullopt;
  Row values(count_);
  const std::byte* elements = request_->fates_->observed(argument_);
  load_reals(dtype(), elements + begin_ * tensor_->element_bytes(), count_, values.data());
  return values;
}

Request::Request(const BoundCall& bound, Ownership& ownership, Fates* fates)
    : bound_(bound),
      ownership_(ownership),
      fates_(fates),
      accumulator_(
          rounding_of(bound.contract().precision.accumulator, bound.contract().precision.slack)),
      intermediate_(coarser(
          accumulator_, rounding_of(bound.contract().precision.intermediate.value_or(bound.act()),
                                    bound.contract().precision.slack))) {}

Rounding Request::factor() const {
  if (products() == Products::kExact) return intermediate_;
  const double slack = bound_.contract().precision.slack;
  return coarser(intermediate_, {slack * kTf32.relative, kTf32.underflow, kTf32.largest});
}

Part Request::operator[](std::string_view name) { return Part(*this, call().index_of(name)).own(); }

Part Request::whole(std::string_view name) {
  Part part(*this, call().index_of(name));
  part.follows_roles_ = false;
  return part;
}

Part Request::elements(int argument, std::int64_t begin, std::int64_t count) {
  Part part(*this, argument);
  require(begin >= 0 && count >= 0 && begin + count <= part.count_);
  part.axis_ = part.tensor_->rank();
  part.begin_ = begin;
  part.count_ = count;
  return part;
}

std::int64_t Request::pool_position(const Axis& axis) {
  const Parameter& index = bound_.schema().index_into(axis);
  std::int64_t entry = lane_.request;
  if (const int argument = call().index_of(index.name); argument >= 0) {
    entry = call().arguments[argument].tensor()->code(lane_.request);
    record(ownership_.reads, {argument, lane_.request, 1, lane_.request, false});
  }
  for (auto inner = index.targets.rbegin(); *inner != axis.name; ++inner) entry /= size(*inner);
  return entry % size(axis.name);
}

}  // namespace tightlane
