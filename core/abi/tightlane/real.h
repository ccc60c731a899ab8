// The number that a user's reference computes with: the exact result, and the interval in which an
// honest kernel of the declared precision has its own. docs/own-ops.md gives the rules.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "tightlane/op_abi.h"

namespace tightlane::tracked {

// The request whose reference is running.
inline const TightlaneRequest* current = nullptr;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
// Two factors below this cannot overflow float32, whichever a kernel multiplies first.
inline constexpr double kLargestFactor = 0x1p63;
inline constexpr double kLeastNormal = 0x1p-126;
// A product that underflowed may meet a factor that the reference applied earlier.
inline constexpr double kLeastUnderflow = kLeastNormal * 0x1p24;
// Fast exp, log, sin and the like are this many float32 roundings from the truth.
inline constexpr double kApproximation = 16 * 0x1p-24;

struct Real : TightlaneNumber {
  Real() : TightlaneNumber{0, 0, 0} {}
  explicit Real(const TightlaneNumber& number) : TightlaneNumber(number) {}
  Real(double constant);  // NOLINT(google-explicit-constructor): formulas have constants.

  static Real exact(double number) { return Real({number, number, number}); }
  static Real unknown() { return Real({0, -kInf, kInf}); }
  static Real nan() { return exact(std::numeric_limits<double>::quiet_NaN()); }

  bool is_nan() const { return std::isnan(value); }
  bool is_unknown() const { return low == -kInf && high == kInf; }
  bool is_known() const { return low > -kInf || high < kInf; }  // Neither NaN nor unknown.
  bool is_infinite() const { return low == kInf || high == -kInf; }
  bool is_zero() const { return low == 0 && high == 0; }
  bool may_be_zero() const { return low <= 0 && high >= 0; }
  double most() const { return std::max(-low, high); }  // Of its magnitude.
  double least() const { return std::max(std::max(low, -high), 0.0); }
};

// A reference's course depends on something that rounding could change.
struct Undecided : std::runtime_error {
  Undecided() : std::runtime_error("rounding could decide this either way") {}
};

inline Real between(double value, double low, double high) {
  if (!(low > -kInf || high < kInf) || !(low <= high)) return Real::unknown();
  if (!std::isfinite(value) && low < high) value = low > -kInf ? low : high;
  return Real({std::clamp(value, low, high), low, high});
}

inline Real hull(const Real& first, const Real& second) {
  if (first.is_nan() && second.is_nan()) return first;
  if (!first.is_known() || !second.is_known()) return Real::unknown();
  return between(first.value, std::min(first.low, second.low), std::max(first.high, second.high));
}

// A denormal operand may be read as zero.
inline Real flushable(Real x) {
  if (x.low > 0 && x.low < kLeastNormal) x.low = 0;
  if (x.high < 0 && x.high > -kLeastNormal) x.high = 0;
  return x;
}

inline double roundings(double count) {
  const double each = current->intermediate.relative;
  return count * each * (1 + count * each) + 2 * count * current->accumulator.relative;
}

// The result of an operation, which keeps its sign but for `absolute`, and may overflow.
inline Real rounded(const Real& x, double relative, double absolute = 0,
                    const TightlaneRounding& format = current->intermediate) {
  if (!x.is_known() || x.is_infinite() || (x.is_zero() && absolute == 0)) return x;
  const double underflow = std::max(format.underflow, kLeastUnderflow);
  double low = x.low - relative * std::abs(x.low) - underflow;
  double high = x.high + relative * std::abs(x.high) + underflow;
  low = (x.low >= 0 ? std::max(low, 0.0) : low) - absolute;
  high = (x.high <= 0 ? std::min(high, 0.0) : high) + absolute;
  return between(x.value, low < -format.largest ? -kInf : low, high > format.largest ? kInf : high);
}

inline bool has_at_most_bits(double number, int significant_bits) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return bits << (11 + significant_bits) == 0;
}

// A kernel rounds a constant, or computes it, unless every format holds it or it is a count.
inline Real::Real(double constant) : TightlaneNumber{constant, constant, constant} {
  const bool is_count = std::abs(constant) <= 0x1p24 && constant == std::floor(constant);
  const bool is_short = std::abs(constant) >= 0x1p-14 && has_at_most_bits(constant, 8);
  if (!is_count && !is_short) *this = rounded(*this, roundings(2));
}

inline Real operator-(const Real& x) { return Real({-x.value, -x.high, -x.low}); }

inline Real operator+(const Real& a, const Real& b) {
  if (a.is_nan() || b.is_nan()) return Real::nan();
  const bool may_cancel = (a.high == kInf && b.low == -kInf) || (a.low == -kInf && b.high == kInf);
  if (may_cancel || !a.is_known() || !b.is_known()) return Real::unknown();
  if (a.is_infinite() || b.is_zero()) return flushable(a);
  if (b.is_infinite() || a.is_zero()) return flushable(b);
  // Relative to the terms, not to their sum: a kernel may scale each of them first.
  const double relative = roundings(1);
  const double low = a.low + b.low - relative * (std::abs(a.low) + std::abs(b.low));
  const double high = a.high + b.high + relative * (std::abs(a.high) + std::abs(b.high));
  return rounded(between(a.value + b.value, low, high), 0, 2 * kLeastNormal);
}

inline Real operator-(const Real& a, const Real& b) { return a + -b; }

inline Real product_with(const Real& first, const Real& second, double relative) {
  const Real a = flushable(first);
  const Real b = flushable(second);
  // A kernel may skip a term whose weight is zero.
  if (a.is_nan() || b.is_nan())
    return a.may_be_zero() || b.may_be_zero() ? Real::unknown() : Real::nan();
  if (a.is_infinite() || b.is_infinite()) {
    const bool has_sign = std::min(a.least(), b.least()) > 1 / kLargestFactor;
    return has_sign ? Real::exact(a.value * b.value) : Real::unknown();
  }
  if (std::max(a.most(), b.most()) > kLargestFactor) return Real::unknown();
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return rounded(between(a.value * b.value, low, high), relative);
}

inline Real operator*(const Real& a, const Real& b) { return product_with(a, b, roundings(1)); }

// As a kernel may do it: a rounded reciprocal, then a product.
inline Real operator/(const Real& a, const Real& b) {
  if (b.is_nan()) return b;
  if (b.least() < 1 / kLargestFactor) return Real::unknown();
  const Real reciprocal = between(1 / b.value, 1 / b.high, 1 / b.low);
  const Real inverse = rounded(reciprocal, roundings(1));
  return a.is_nan() ? a : a * inverse;
}

inline Real& operator+=(Real& a, const Real& b) { return a = a + b; }
inline Real& operator-=(Real& a, const Real& b) { return a = a - b; }
inline Real& operator*=(Real& a, const Real& b) { return a = a * b; }
inline Real& operator/=(Real& a, const Real& b) { return a = a / b; }

inline Real abs(const Real& x) {
  return x.is_known() ? between(std::abs(x.value), flushable(x).least(), x.most()) : x;
}

inline Real square(const Real& x) { return abs(x) * abs(x); }

// Some kernels drop a NaN here and some keep it.
inline Real max(const Real& first, const Real& second) {
  if (!first.is_known() || !second.is_known()) return Real::unknown();
  const Real a = flushable(first);
  const Real b = flushable(second);
  return between(std::max(a.value, b.value), std::max(a.low, b.low), std::max(a.high, b.high));
}

inline Real min(const Real& a, const Real& b) { return -max(-a, -b); }
inline Real clamp(const Real& x, const Real& low, const Real& high) {
  return min(max(x, low), high);
}

// The image under a function that never decreases, with no rounding yet.
template <typename Function>
Real mapped(const Real& operand, const Function& function) {
  if (!operand.is_known()) return operand;
  const Real x = flushable(operand);
  return between(function(x.value), function(x.low), function(x.high));
}

inline Real floor(const Real& x) {
  return mapped(x, [](double at) { return std::floor(at); });
}
inline Real ceil(const Real& x) { return -floor(-x); }
inline Real rint(const Real& x) {
  return mapped(x, [](double at) { return std::nearbyint(at); });
}

inline Real exp(const Real& x) {
  // Far past every format's range, and still short of double's.
  static constexpr double kFar = 200;
  const Real power = mapped(
      x, [](double at) { return std::exp(std::isinf(at) ? at : std::clamp(at, -kFar, kFar)); });
  // A fast exponential rounds its argument as it changes base.
  return rounded(power, roundings(1) + kApproximation * (1 + std::min(x.most(), kFar) / 8));
}

inline Real log(const Real& x) {
  const Real logarithm = mapped(x, [](double at) { return std::log(at); });
  return rounded(logarithm, roundings(1) + kApproximation, kApproximation);
}

inline Real sqrt(const Real& x) {
  const Real root = mapped(x, [](double at) { return std::sqrt(at); });
  return rounded(root, roundings(1) + kApproximation / 4);
}

// Kernels make these two from an exponential or a polynomial, which cancels near zero.
inline Real tanh(const Real& x) {
  const Real slope = mapped(x, [](double at) { return std::tanh(at); });
  return rounded(slope, roundings(2), kApproximation);
}

inline Real erf(const Real& x) {
  const Real area = mapped(x, [](double at) { return std::erf(at); });
  return rounded(area, roundings(2), kApproximation);
}

// The slope is at most 1, and a fast one rounds its argument as it reduces it.
inline Real wave(const Real& x, double value) {
  if (x.is_nan()) return x;
  if (x.most() == kInf) return Real::unknown();
  const double reach = std::max(x.high - x.value, x.value - x.low) + kApproximation / 4 * x.most();
  return rounded(between(value, std::max(value - reach, -1.0), std::min(value + reach, 1.0)),
                 roundings(1), kApproximation);
}

inline Real sin(const Real& x) { return wave(x, std::sin(x.value)); }
inline Real cos(const Real& x) { return wave(x, std::cos(x.value)); }

inline Real exp2(const Real& x) { return exp(x * std::log(2.0)); }
inline Real log2(const Real& x) { return log(x) * (1 / std::log(2.0)); }
inline Real expm1(const Real& x) { return exp(x) - 1; }
inline Real log1p(const Real& x) { return log(x + 1); }

inline Real pow(const Real& x, const Real& exponent) {
  const double power = exponent.value;
  if (exponent.low == exponent.high) {
    if (power < 0) return 1 / pow(x, -exponent);
    if (power == 0) return 1;
    if (power == 1) return x;
    if (power == 0.5) return sqrt(x);
    if (power == std::floor(power) && power <= 64)
      return std::fmod(power, 2) == 0 ? pow(square(x), power / 2) : x * pow(x, power - 1);
  }
  return exp(exponent * log(x));
}

// A rounding that every kernel of the op makes. It costs a step only where it could go either way.
inline Real round_to_type(const Real& x, std::int32_t type) {
  return mapped(x, [type](double at) { return current->round_to(type, at); });
}

// One that a kernel may skip, or make before it scales the number, as an online softmax does.
inline Real may_round_to_type(const Real& x, std::int32_t type) {
  const TightlaneRounding format = current->rounding_of(type);
  return rounded(x, format.relative, 0, format);
}

inline std::int32_t type_named(const char* name) {
  const std::int32_t type = current->type_named(name);
  if (type < 0) throw std::invalid_argument(current->message);
  return type;
}

// `type` is a float dtype, "act", or a tensor argument that has the dtype.
inline Real round_to(const Real& x, const char* type) { return round_to_type(x, type_named(type)); }

inline Real may_round_to(const Real& x, const char* type) {
  return may_round_to_type(x, type_named(type));
}

// A truth value is 0, 1, or the interval of both.
inline Real truth(bool likely, bool is_surely_true, bool is_surely_false) {
  return between(likely ? 1 : 0, is_surely_true ? 1 : 0, is_surely_false ? 0 : 1);
}

// With a NaN, `a < b` and `!(a >= b)` differ, and a kernel may have either.
inline Real is_less(const Real& first, const Real& second) {
  const Real a = flushable(first);
  const Real b = flushable(second);
  const bool are_known = a.is_known() && b.is_known();
  return truth(a.value < b.value, are_known && a.high < b.low, are_known && a.low >= b.high);
}

inline Real logical_not(const Real& x) { return Real({1 - x.value, 1 - x.high, 1 - x.low}); }
inline Real is_equal(const Real& a, const Real& b) {
  return logical_not(max(is_less(a, b), is_less(b, a)));
}
inline Real is_nan(const Real& x) { return truth(x.is_nan(), x.is_nan(), x.is_known()); }
inline Real is_finite(const Real& x) {
  return truth(std::isfinite(x.value), x.most() < kInf, x.is_nan() || x.is_infinite());
}

// Where the condition could go either way, both results are allowed.
inline Real where(const Real& condition, const Real& yes, const Real& no) {
  if (condition.is_zero()) return no;
  if (condition.least() > 0) return yes;
  return condition.value != 0 ? hull(yes, no) : hull(no, yes);
}

// The one number that every honest kernel has here.
inline double decided(const Real& x) {
  if (x.low != x.high) throw Undecided();
  return x.value;
}

inline bool operator<(const Real& a, const Real& b) { return decided(is_less(a, b)) != 0; }
inline bool operator>(const Real& a, const Real& b) { return b < a; }
inline bool operator<=(const Real& a, const Real& b) { return !(b < a); }
inline bool operator>=(const Real& a, const Real& b) { return !(a < b); }

}  // namespace tightlane::tracked
