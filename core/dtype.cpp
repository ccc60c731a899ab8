#include "core/dtype.h"

#include <cstring>
#include <utility>
#include <vector>

namespace tightlane {
namespace {

double decode_by_fields(const Format& format, Code code) {
  const Code sign = Code{1} << (8 * format.bytes - 1);
  const Code magnitude = code & (sign - 1);
  double value = kNaN;
  if (code == sign && !format.has_negative_zero) return value;
  if (magnitude <= format.largest_code) {
    const Code binade = std::max<Code>((magnitude >> format.fraction_bits) - 1, 0);
    value = std::ldexp(static_cast<double>(magnitude - (binade << format.fraction_bits)),
                       static_cast<int>(binade) + format.least_exponent - format.fraction_bits);
  } else if (format.has_infinity && magnitude == format.largest_code + 1) {
    value = kInfinity;
  }
  return (code & sign) != 0 ? -value : value;
}

template <DType kType>
const float* table_of() {
  static const std::vector<float> table = [] {
    std::vector<float> values(std::size_t{1} << (8 * format_of(kType).bytes));
    for (Code code = 0; code < std::ssize(values); ++code) {
      values[code] = static_cast<float>(decode_by_fields(format_of(kType), code));
    }
    return values;
  }();
  return table.data();
}

template <DType kType>
using Stored = std::conditional_t<
    format_of(kType).bytes == 1, std::uint8_t,
    std::conditional_t<
        format_of(kType).bytes == 2, std::uint16_t,
        std::conditional_t<format_of(kType).bytes == 8, std::int64_t,
                           std::conditional_t<is_float(kType), std::uint32_t, std::int32_t>>>>;

// Calls `visit.template operator()<dtype>()`, so that its loops are compiled for one format.
template <typename Visit>
void with_type(DType dtype, const Visit& visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((dtype == DType{kIndex} ? visit.template operator()<DType{kIndex}>() : void()), ...);
  }(std::make_integer_sequence<int, kFormats.size()>{});
}

template <DType kType>
Stored<kType> load(const std::byte* elements, std::int64_t index) {
  Stored<kType> code;
  std::memcpy(&code, elements + index * sizeof code, sizeof code);
  return code;
}

template <DType kType>
void store(std::byte* elements, std::int64_t index, Code code) {
  const auto stored = static_cast<Stored<kType>>(code);
  std::memcpy(elements + index * sizeof stored, &stored, sizeof stored);
}

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) return std::nullopt;
  return static_cast<DType>(format - kFormats.begin());
}

double decode(DType dtype, Code code) {
  std::array<std::byte, sizeof code> element{};
  store_code(dtype, element.data(), 0, code);
  double real = 0;
  load_reals(dtype, element.data(), 1, &real);
  return real;
}

Code load_code(DType dtype, const std::byte* elements, std::int64_t index) {
  Code code = 0;
  with_type(dtype, [&]<DType kType>() { code = load<kType>(elements, index); });
  return code;
}

void store_code(DType dtype, std::byte* elements, std::int64_t index, Code code) {
  with_type(dtype, [&]<DType kType>() { store<kType>(elements, index, code); });
}

void load_codes(DType dtype, const std::byte* elements, std::int64_t count, Code* codes) {
  with_type(dtype, [=]<DType kType>() {
    for (std::int64_t index = 0; index < count; ++index)
      codes[index] = load<kType>(elements, index);
  });
}

void load_reals(DType dtype, const std::byte* elements, std::int64_t count, double* reals) {
  with_type(dtype, [=]<DType kType>() {
    const float* table = nullptr;
    if constexpr (is_fp8(kType) || kType == DType::kFloat16) table = table_of<kType>();
    for (std::int64_t index = 0; index < count; ++index) {
      const auto code = load<kType>(elements, index);
      if constexpr (kType == DType::kFloat64) {
        reals[index] = std::bit_cast<double>(code);
      } else if constexpr (kType == DType::kFloat32) {
        reals[index] = std::bit_cast<float>(code);
      } else if constexpr (kType == DType::kBFloat16) {
        reals[index] = std::bit_cast<float>(std::uint32_t{code} << 16);
      } else if constexpr (is_float(kType)) {
        reals[index] = table[code];
      } else {
        reals[index] = static_cast<double>(code);
      }
    }
  });
}

void store_reals(DType dtype, std::byte* elements, std::int64_t count, const double* reals) {
  with_type(dtype, [=]<DType kType>() {
    for (std::int64_t index = 0; index < count; ++index) {
      store<kType>(elements, index, encode(kType, reals[index]));
    }
  });
}

}  // namespace tightlane
