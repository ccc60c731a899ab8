// Element types, and conversion between their codes and doubles.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace tightlane {

enum class DType : std::uint8_t {
  kFloat32,
  kBFloat16,
  kFloat16,
  kFloat64,
  kE4m3fn,
  kE4m3fnuz,
  kE5m2,
  kE5m2fnuz,
  kInt32,
  kInt64,
  kBool,
  kUInt8,
};

// An element as stored: a float's bits, or an integer's value.
using Code = std::int64_t;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Format {
  std::string_view name;
  std::string_view stored_as;  // In a safetensors header.
  std::uint8_t dlpack_code;
  int bytes;
  // The rest is for floats alone.
  int fraction_bits = 0;
  int least_exponent = 0;  // Of the least normal number.
  double largest = 0;
  Code largest_code = 0;
  Code nan_code = 0;
  bool has_infinity = false;
  bool has_negative_zero = true;
};

inline constexpr std::array<Format, 12> kFormats{{
    {"float32", "F32", 2, 4, 23, -126, 0x1.fffffep127, 0x7F7FFFFF, 0x7FC00000, true},
    {"bfloat16", "BF16", 4, 2, 7, -126, 0x1.fep127, 0x7F7F, 0x7FC0, true},
    {"float16", "F16", 2, 2, 10, -14, 65504, 0x7BFF, 0x7E00, true},
    {"float64", "F64", 2, 8, 52, -1022, std::numeric_limits<double>::max(), 0x7FEFFFFFFFFFFFFF,
     0x7FF8000000000000, true},
    {"e4m3fn", "U8", 10, 1, 3, -6, 448, 0x7E, 0x7F, false},
    {"e4m3fnuz", "U8", 11, 1, 3, -7, 240, 0x7F, 0x80, false, false},
    {"e5m2", "U8", 12, 1, 2, -14, 57344, 0x7B, 0x7F, true},
    {"e5m2fnuz", "U8", 13, 1, 2, -15, 57344, 0x7F, 0x80, false, false},
    {"int32", "I32", 0, 4},
    {"int64", "I64", 0, 8},
    {"bool", "BOOL", 6, 1},
    {"uint8", "U8", 1, 1},
}};

constexpr const Format& format_of(DType dtype) { return kFormats[static_cast<int>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return format_of(dtype).name; }
constexpr bool is_float(DType dtype) { return dtype < DType::kInt32; }
constexpr bool is_act(DType dtype) { return dtype <= DType::kFloat16; }
constexpr bool is_fp8(DType dtype) { return is_float(dtype) && format_of(dtype).bytes == 1; }

std::optional<DType> dtype_named(std::string_view name);

// For exponents from -1022 to 1023.
inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

// The exponent of the binade in which a format narrower than double holds `value`.
inline int binade_of(const Format& format, double value) {
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7FF) - 1023;
  return std::clamp(exponent, format.least_exponent, 128);
}

// Half the distance between the format's values around `value`.
inline double half_spacing(const Format& format, double value) {
  return power_of_two(binade_of(format, value) - format.fraction_bits - 1);
}

// Adding this to a magnitude pushes the bits that the format lacks out of a double.
inline double rounding_addend(const Format& format, double value) {
  return power_of_two(binade_of(format, value) - format.fraction_bits + 52);
}

// To nearest, ties to even, in a format narrower than double. Overflow gives an infinity.
inline double round_to(const Format& format, double value) {
  const double addend = rounding_addend(format, value);
  const double magnitude = (std::abs(value) + addend) - addend;
  return std::copysign(magnitude > format.largest ? kInfinity : magnitude, value);
}

// Rounds as `round_to`. A format without infinities overflows to NaN.
inline Code encode_narrow(const Format& format, double value) {
  const Code sign = Code{std::signbit(value)} << (8 * format.bytes - 1);
  const double addend = rounding_addend(format, value);
  const double sum = std::abs(value) + addend;
  if (!(sum - addend <= format.largest)) {
    if (std::isnan(value) || !format.has_infinity) return format.nan_code;
    return sign | (format.largest_code + 1);
  }
  // The step count includes the leading bit, so it carries into the exponent by itself.
  const Code steps = std::bit_cast<Code>(sum) - std::bit_cast<Code>(addend);
  const Code binade = binade_of(format, value) - format.least_exponent;
  const Code magnitude = (binade << format.fraction_bits) + steps;
  return magnitude == 0 && !format.has_negative_zero ? 0 : sign | magnitude;
}

// An integer type takes only values within its range.
inline Code encode(DType dtype, double value) {
  if (dtype == DType::kFloat64) return std::bit_cast<Code>(value);
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  return is_float(dtype) ? encode_narrow(format_of(dtype), value) : static_cast<Code>(value);
}

double decode(DType dtype, Code code);

// Dense elements in memory.
Code load_code(DType dtype, const std::byte* elements, std::int64_t index);
void store_code(DType dtype, std::byte* elements, std::int64_t index, Code code);
void load_codes(DType dtype, const std::byte* elements, std::int64_t count, Code* codes);
void load_reals(DType dtype, const std::byte* elements, std::int64_t count, double* reals);
void store_reals(DType dtype, std::byte* elements, std::int64_t count, const double* reals);

}  // namespace tightlane
