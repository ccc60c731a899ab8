#include "fuzz/shrink/simpler_values.h"

#include <tuple>

namespace tightlane {
namespace {

auto complexity(DType dtype, Code code) {
  const double value = decode(dtype, code);
  if (!is_float(dtype)) return std::tuple{0, 0, std::abs(value), value < 0};
  if (!std::isfinite(value)) return std::tuple{std::isnan(value) ? 3 : 2, 0, 0.0, value < 0};
  // -0 hardly shows in print, so it comes after 1 and -1.
  if (value == 0)
    return std::signbit(value) ? std::tuple{1, 0, 0.5, true} : std::tuple{0, 0, 0.0, false};
  const std::uint64_t significand = std::bit_cast<std::uint64_t>(value) | std::uint64_t{1} << 52;
  return std::tuple{1, 52 - std::countr_zero(significand), std::abs(std::logb(value)), value < 0};
}

std::vector<double> nearby(double value, double largest) {
  if (!std::isfinite(value)) {
    const double huge = power_of_two(std::ilogb(largest));
    return {0, 1, -1, huge, -huge, kInfinity, -kInfinity};
  }
  std::vector<double> values{0, 1, -1, std::abs(value)};
  if (value == 0) return values;
  const int exponent = std::ilogb(value);
  for (const int bits : {0, 1, 2, 4, 8, 16}) {
    const double scaled = std::ldexp(value, bits - exponent);
    values.push_back(std::ldexp(std::floor(scaled), exponent - bits));
    values.push_back(std::ldexp(std::ceil(scaled), exponent - bits));
  }
  for (int step = exponent / 2; step != 0; step /= 2) values.push_back(std::ldexp(value, -step));
  return values;
}

}  // namespace

std::vector<Code> simpler_codes(DType dtype, Code code) {
  std::vector<Code> codes;
  if (is_float(dtype)) {
    for (const double value : nearby(decode(dtype, code), format_of(dtype).largest)) {
      codes.push_back(encode(dtype, value));
    }
  } else {
    codes = {0, 1, -1};
    for (Code step = code / 2; step != 0; step /= 2) codes.push_back(code - step);
  }
  const auto rank = [&](Code candidate) { return complexity(dtype, candidate); };
  std::erase_if(codes, [&](Code candidate) { return rank(candidate) >= rank(code); });
  std::ranges::sort(codes, {},
                    [&](Code candidate) { return std::pair(rank(candidate), candidate); });
  codes.erase(std::unique(codes.begin(), codes.end()), codes.end());
  return codes;
}

}  // namespace tightlane
