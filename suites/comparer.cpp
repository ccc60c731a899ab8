#include "suites/comparer.h"

namespace tightlane {
namespace {

// A bound is sharp if it is below this share of its row's RMS.
constexpr double kSharpShare = 0.1;

double root_mean_square(const double* values, std::int64_t count) {
#pragma clang fp reassociate(on)
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    squares += std::abs(values[index]) < kInfinity ? values[index] * values[index] : 0;
  }
  return std::sqrt(squares / static_cast<double>(count));
}

struct Measure {
  bool is_specified;
  bool conforms;
  bool is_sharp;
  double bound;  // On the side that `got` lies on, with the output's rounding.
  double error_over_bound;
};

// Free of branches, so that a row vectorises. Each test asks whether the element conforms, so that
// a NaN fails it.
inline Measure measure(const Format& format, double got, double value, double below, double above,
                       double sharp_below) {
  const bool is_finite = std::abs(value) < kInfinity;
  const bool is_bounded = below + above < kInfinity;
  const double least = round_to(format, value - below);
  const double most = round_to(format, value + above);
  const bool conforms =
      is_finite ? !is_bounded || (got >= least && got <= most) : std::isnan(got) || got == value;
  const double slack = got > value ? above : below;
  const double bound = slack + half_spacing(format, std::abs(value) + slack);
  const double ratio = std::abs(got - value) / bound;
  return {.is_specified = !is_finite || is_bounded,
          .conforms = conforms,
          .is_sharp = !is_finite || (is_bounded && std::max(below, above) <= sharp_below),
          .bound = slack > 0 ? bound : 0,
          .error_over_bound = ratio < kInfinity ? ratio
                              : conforms        ? 0
                                                : kInfinity};
}

}  // namespace

const Tensor& Comparer::tensor_of(const Span& span) const {
  return *step_.call.arguments[span.argument].tensor();
}

const std::byte* Comparer::observed(const Span& span) const {
  return observed(span.argument) + span.begin * tensor_of(span).element_bytes();
}

CellState Comparer::miss(const Span& span, std::int64_t index, Mismatch mismatch) {
  const Tensor& tensor = tensor_of(span);
  mismatch.argument = span.argument;
  mismatch.element = span.begin + index;
  mismatch.request = span.request;
  mismatch.got = load_code(tensor.dtype(), observed(span), index);
  // A zero that was there before is as likely a zero that was computed.
  const bool unwritten =
      mismatch.got != 0 && mismatch.got == initial_code(step_, tensor, mismatch.element);
  mismatch.symptom = unwritten ? Symptom::kUnwritten : Symptom::kWrong;
  if (!first_) first_ = std::move(mismatch);
  ++wrong_;
  return unwritten ? CellState::kUnwritten : CellState::kWrong;
}

bool Comparer::near(const Span& span, const double* value, const double* below,
                    const double* above) {
  const Format format = format_of(tensor_of(span).dtype());
  reals_.resize(span.count);
  load_reals(tensor_of(span).dtype(), observed(span), span.count, reals_.data());
  const double* got = reals_.data();
  // A row of zeros is as good as exact when only underflow bounds it.
  const double sharp_below = std::max(kSharpShare * root_mean_square(value, span.count), 0x1p-100);
  Accuracy row{.owed = span.count};
  std::int64_t conforming = 0;
  std::int64_t worst_bits = 0;  // Doubles from 0 up have the order of their bits.
  for (std::int64_t index = 0; index < row.owed; ++index) {
    const Measure one =
        measure(format, got[index], value[index], below[index], above[index], sharp_below);
    row.judged += one.is_specified ? 1 : 0;
    row.sharp += one.is_sharp ? 1 : 0;
    conforming += one.conforms ? 1 : 0;
    worst_bits = std::max(worst_bits, std::bit_cast<std::int64_t>(one.error_over_bound));
  }
  row.worst_error_over_bound = std::bit_cast<double>(worst_bits);
  accuracy_.add(row);

  for (std::int64_t index = 0; (witness_ || conforming < row.owed) && index < row.owed; ++index) {
    const Measure one =
        measure(format, got[index], value[index], below[index], above[index], sharp_below);
    Cell cell{one.is_specified ? CellState::kConforms : CellState::kUnspecified, value[index],
              got[index], one.error_over_bound};
    if (!one.conforms)
      cell.state = miss(span, index, {.expected = cell.expected, .bound = one.bound});
    if (witness_) witness_(span.argument, span.begin + index, cell);
  }
  return row.judged == row.owed;
}

void Comparer::exact(const Span& span, const Code* codes, Match match, std::string_view note) {
  const DType dtype = tensor_of(span).dtype();
  codes_.resize(span.count);
  load_codes(dtype, observed(span), span.count, codes_.data());
  accuracy_.add({span.count, span.count, span.count});
  if (!witness_ && std::ranges::equal(codes_, std::span(codes, span.count))) return;
  for (std::int64_t index = 0; index < span.count; ++index) {
    if (!witness_ && codes_[index] == codes[index]) continue;
    Cell cell{CellState::kConforms, decode(dtype, codes[index]), decode(dtype, codes_[index])};
    const bool both_nan = std::isnan(cell.expected) && std::isnan(cell.got);
    const bool is_flushed = cell.got == 0 && std::abs(cell.expected) < kLeastUnflushed;
    const bool is_alike =
        (match != Match::kBits && both_nan) || (match == Match::kValue && is_flushed);
    if (codes_[index] != codes[index] && !is_alike) {
      cell.error_over_bound = kInfinity;
      cell.state = miss(
          span, index,
          {.expected = cell.expected, .expected_code = codes[index], .note = std::string(note)});
    }
    if (witness_) witness_(span.argument, span.begin + index, cell);
  }
}

void Comparer::unspecified(const Span& span) {
  accuracy_.owed += span.count;
  for (std::int64_t index = 0; witness_ && index < span.count; ++index) {
    const DType dtype = tensor_of(span).dtype();
    witness_(span.argument, span.begin + index,
             {CellState::kUnspecified, 0, decode(dtype, load_code(dtype, observed(span), index))});
  }
}

void Comparer::broken(const Span& span, std::string rule) {
  if (first_) return;
  first_ = {.symptom = Symptom::kBrokenRule,
            .argument = span.argument,
            .element = span.begin,
            .request = span.request,
            .note = std::move(rule)};
}

std::optional<Mismatch> Comparer::mismatch() const {
  std::optional<Mismatch> mismatch = first_ ? first_ : frequencies_.first_skew();
  if (mismatch) {
    mismatch->wrong_elements = wrong_;
    mismatch->judged_elements = accuracy_.judged;
  }
  return mismatch;
}

}  // namespace tightlane
