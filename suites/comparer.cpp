#include "suites/comparer.h"

namespace tightlane {
namespace {

// A bound is sharp if it is below this share of its row's RMS.
constexpr double kSharpShare = 0.1;

double root_mean_square(const double* values, std::int64_t count) {
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    squares += std::isfinite(values[index]) ? values[index] * values[index] : 0;
  }
  return std::sqrt(squares / static_cast<double>(count));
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
  const bool unwritten = mismatch.got == initial_code(step_, tensor, mismatch.element);
  mismatch.symptom = unwritten ? Symptom::kUnwritten : Symptom::kWrong;
  if (!first_) first_ = std::move(mismatch);
  ++wrong_;
  return unwritten ? CellState::kUnwritten : CellState::kWrong;
}

bool Comparer::near(const Span& span, const double* value, const double* below,
                    const double* above) {
  const Format& format = format_of(tensor_of(span).dtype());
  reals_.resize(span.count);
  load_reals(tensor_of(span).dtype(), observed(span), span.count, reals_.data());
  const double sharp_below = kSharpShare * root_mean_square(value, span.count);
  Accuracy row{.owed = span.count};
  for (std::int64_t index = 0; index < span.count; ++index) {
    Cell cell{CellState::kConforms, value[index], reals_[index]};
    const double distance = std::abs(cell.got - cell.expected);
    const double slack = cell.got > cell.expected ? above[index] : below[index];
    const double bound = slack + half_spacing(format, std::abs(cell.expected) + slack);
    // Each test asks whether the element conforms, so that a NaN fails it.
    bool conforms = true;
    if (!std::isfinite(cell.expected)) {
      conforms = std::isnan(cell.got) || cell.got == cell.expected;
      cell.error_over_bound = conforms ? 0 : kInfinity;
      ++row.sharp;
    } else if (below[index] + above[index] < kInfinity) {
      conforms = cell.got >= round_to(format, cell.expected - below[index]) &&
                 cell.got <= round_to(format, cell.expected + above[index]);
      cell.error_over_bound = distance < kInfinity ? distance / bound : conforms ? 0 : kInfinity;
      row.worst_error_over_bound = std::max(row.worst_error_over_bound, cell.error_over_bound);
      const double widest = std::max(below[index], above[index]);
      row.sharp += widest <= sharp_below || widest < 0x1p-100 ? 1 : 0;
    } else {
      cell.state = CellState::kUnspecified;
      --row.judged;
    }
    if (!conforms)
      cell.state = miss(span, index, {.expected = cell.expected, .bound = slack > 0 ? bound : 0});
    if (witness_) witness_(span.argument, span.begin + index, cell);
  }
  row.judged += span.count;
  accuracy_.add(row);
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
    if (codes_[index] != codes[index] && !(match == Match::kAnyNaN && both_nan)) {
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
  std::optional<Mismatch> mismatch = first_;
  if (mismatch) {
    mismatch->wrong_elements = wrong_;
    mismatch->judged_elements = accuracy_.judged;
  }
  return mismatch;
}

}  // namespace tightlane
