// Sums and dot products of tracked numbers, in whatever order a kernel adds their terms.
#pragma once

#include <vector>

#include "tightlane/real.h"

// Double's own rounding is far below what is being bounded, so these loops may be vectorised.
#if defined(__clang__)
#define TIGHTLANE_ANY_ORDER _Pragma("clang fp reassociate(on)")
#else
#define TIGHTLANE_ANY_ORDER
#endif

namespace tightlane::tracked {

// Adds in the accumulator's type.
struct Sum {
  double value = 0;
  double centre = 0;  // With `radius`, the sum of the terms' intervals.
  double radius = 0;
  double size = 0;  // Of the centres' magnitudes.
  double count = 0;

  void add(const Real& term) {
    value += term.is_nan() || std::isfinite(term.value) ? term.value : 0;
    centre += (term.low + term.high) / 2;
    radius += (term.high - term.low) / 2;
    size += std::abs(term.low + term.high) / 2;
    ++count;
  }

  // No partial sum exceeds that of all the positive terms, or of all the negative ones.
  double largest_partial() const { return (size + std::abs(centre)) / 2 + radius; }

  // Each addition may truncate, as tensor cores do, and a kernel may rescale the terms.
  double error(double spacing) const {
    const double share = (count + 4) * spacing;
    return share < 1 ? share / (1 - share) * largest_partial() : kInf;
  }

  Real in_accumulator(double more_error = 0) const {
    const TightlaneRounding& format = current->accumulator;
    if (std::isnan(value)) return Real::nan();
    if (size + radius == 0) return {};
    const double reach =
        radius + more_error + error(2 * format.relative) + count * format.underflow;
    if (!(largest_partial() + reach <= format.largest)) return Real::unknown();
    return between(value, centre - reach, centre + reach);
  }

  Real total() const { return rounded(in_accumulator(), roundings(1)); }

  Real mean() const {
    const Real all = in_accumulator();
    if (!all.is_known()) return all;
    return rounded(between(all.value / count, all.low / count, all.high / count), roundings(2));
  }
};

// An operand of `dot`, prepared once for many products.
class Operand {
 public:
  Operand() = default;
  explicit Operand(const std::vector<Real>& numbers) { assign(numbers.data(), numbers.size()); }

  // These two borrow the numbers.
  void assign(const double* exact, std::size_t count) {
    count_ = count;
    values_ = centres_ = exact;
    radii_ = nullptr;
    numbers_ = nullptr;
    std::uint64_t all_bits = 0;
    std::int64_t largest = 0;  // Magnitudes, and then NaN, have the order of their bits.
    for (std::size_t index = 0; index < count; ++index) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &exact[index], sizeof bits);
      all_bits |= bits;
      largest = std::max(largest, static_cast<std::int64_t>(bits << 1 >> 1));
    }
    std::memcpy(&most_, &largest, sizeof most_);
    is_fp8_ = all_bits << (11 + kFp8Bits) == 0;
    is_tf32_ = all_bits << (11 + kTf32Bits) == 0;
  }

  void assign(const Real* numbers, std::size_t count) {
    count_ = count;
    numbers_ = numbers;
    planes_.resize(3 * count);
    values_ = planes_.data();
    centres_ = values_ + count;
    radii_ = centres_ + count;
    most_ = 0;
    is_fp8_ = is_tf32_ = true;
    for (std::size_t index = 0; index < count; ++index) {
      const Real& x = numbers[index];
      planes_[index] = x.value;
      planes_[count + index] = (x.low + x.high) / 2;
      planes_[2 * count + index] = (x.high - x.low) / 2;
      most_ = x.is_nan() ? kInf : std::max(most_, x.most());
      const auto has_bits = [&x](int bits) {
        return has_at_most_bits(x.low, bits) && has_at_most_bits(x.high, bits);
      };
      is_fp8_ = is_fp8_ && has_bits(kFp8Bits);
      is_tf32_ = is_tf32_ && has_bits(kTf32Bits);
    }
  }

  // Products are exact, as in a fused multiply-add or a tensor core.
  friend Real dot(const Operand& a, const Operand& b) {
    if (a.count_ != b.count_) throw std::invalid_argument("a dot product's lengths differ");
    if (!(a.most_ <= kLargestFactor && b.most_ <= kLargestFactor)) {
      for (std::size_t index = 0; index < a.count_; ++index) {
        if ((a.at(index) * b.at(index)).is_nan()) return Real::nan();
      }
      return Real::unknown();
    }
    if (a.radii_ == nullptr)
      return b.radii_ == nullptr ? multiply<false, false>(a, b) : multiply<true, false>(b, a);
    return b.radii_ == nullptr ? multiply<true, false>(a, b) : multiply<true, true>(a, b);
  }

 private:
  static constexpr int kFp8Bits = 4;
  static constexpr int kTf32Bits = 11;
  static constexpr double kFp8LeastNormal = 0x1p-6;

  Real at(std::size_t index) const {
    return numbers_ != nullptr ? numbers_[index] : Real::exact(values_[index]);
  }

  template <bool kWideA, bool kWideB>
  static double radius_at(const Operand& a, const Operand& b, std::size_t index) {
    if constexpr (!kWideA) return 0;
    const double spread = a.radii_[index] * std::abs(b.centres_[index]);
    if constexpr (!kWideB) return spread;
    return spread + (std::abs(a.centres_[index]) + a.radii_[index]) * b.radii_[index];
  }

  template <bool kWideA, bool kWideB>
  static Real multiply(const Operand& a, const Operand& b) {
    TIGHTLANE_ANY_ORDER
    Sum sum;
    sum.count = static_cast<double>(a.count_);
    for (std::size_t index = 0; index < a.count_; ++index) {
      const double term = a.centres_[index] * b.centres_[index];
      sum.centre += term;
      sum.size += std::abs(term);
      if constexpr (kWideA) {
        sum.value += a.values_[index] * b.values_[index];
        sum.radius += radius_at<kWideA, kWideB>(a, b, index);
      }
    }
    if constexpr (!kWideA) sum.value = sum.centre;
    double more_error = sum.count * kLeastNormal * (a.most_ + b.most_);  // Flushed operands.
    if (current->cuts_to_tf32 != 0) {
      const int cuts = (a.is_tf32_ ? 0 : 1) + (b.is_tf32_ ? 0 : 1);
      more_error += std::ldexp(2.0 * cuts, -kTf32Bits) * (sum.size + sum.radius);
    }
    if (current->dot_bits > 0 && sum.size + sum.radius > 0) {
      const double spacing = std::ldexp(2.0, -current->dot_bits);
      if (a.is_fp8_ && b.is_fp8_ && sum.count * spacing < 1) {
        truncate<kWideA, kWideB>(a, b, spacing, sum);
      } else {
        more_error += sum.error(spacing);
      }
    }
    return rounded(sum.in_accumulator(more_error), roundings(1));
  }

  // Let `step` be the narrow sum's spacing at its largest. Rounding is monotonic, and multiples of
  // `step` add exactly. So in any order the result lies between the sum of the terms rounded down
  // to such multiples and that of the terms rounded up.
  template <bool kWideA, bool kWideB>
  static void truncate(const Operand& a, const Operand& b, double spacing, Sum& sum) {
    TIGHTLANE_ANY_ORDER
    // A tensor core aligns terms by exponent fields, which overstate a denormal.
    const double largest =
        std::max(sum.largest_partial(), kFp8LeastNormal * (a.most_ + b.most_ + kFp8LeastNormal));
    double binade = std::ldexp(1.0, std::ilogb(largest));
    if (largest + sum.count * spacing * binade >= 2 * binade) binade *= 2;
    const double step = spacing * binade;
    const double steps_in_one = 1 / step;
    double low = 0;
    double high = 0;
    for (std::size_t index = 0; index < a.count_; ++index) {
      const double term = a.centres_[index] * b.centres_[index];
      const double radius = radius_at<kWideA, kWideB>(a, b, index);
      low += std::floor((term - radius) * steps_in_one);
      high += std::ceil((term + radius) * steps_in_one);
    }
    sum.centre = (low + high) / 2 * step;
    sum.radius = (high - low) / 2 * step;
  }

  std::size_t count_ = 0;
  const double* values_ = nullptr;
  const double* centres_ = nullptr;
  const double* radii_ = nullptr;  // Null if the numbers are exact.
  const Real* numbers_ = nullptr;
  std::vector<double> planes_;
  double most_ = 0;
  bool is_fp8_ = false;  // Each number, or each end of its interval, has so few bits.
  bool is_tf32_ = false;
};

inline Sum sum_of(const std::vector<Real>& terms) {
  Sum all;
  for (const Real& term : terms) all.add(term);
  return all;
}

inline Real sum(const std::vector<Real>& terms) { return sum_of(terms).total(); }
inline Real mean(const std::vector<Real>& terms) { return sum_of(terms).mean(); }
inline Real dot(const std::vector<Real>& a, const std::vector<Real>& b) {
  return dot(Operand(a), Operand(b));
}

inline Real max(const std::vector<Real>& numbers) {
  Real largest = Real::exact(-kInf);
  for (const Real& number : numbers) largest = max(largest, number);
  return largest;
}

}  // namespace tightlane::tracked
