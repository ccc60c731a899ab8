// bfloat16 and float16, and the rounding that they share with FP8.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/platform.h"

namespace tightlane::gpu {

inline constexpr int kFloatFractionBits = 23;
inline constexpr int kFloatBias = 127;
inline constexpr uint32_t kFloatInfinityBits = 0x7F800000;

// How a narrow format encodes finite magnitudes.
struct FloatLayout {
  int fraction_bits;
  int bias;
};

TIGHTLANE_DEVICE uint32_t magnitude_bits(float value) {
  return bit_cast<uint32_t>(value) & 0x7FFFFFFF;
}

TIGHTLANE_DEVICE bool sign_bit(float value) { return bit_cast<int32_t>(value) < 0; }
TIGHTLANE_DEVICE bool is_nan(float value) { return magnitude_bits(value) > kFloatInfinityBits; }
TIGHTLANE_DEVICE bool is_finite(float value) { return magnitude_bits(value) < kFloatInfinityBits; }

// The power of two whose last place in float32 is the layout's least subnormal. Adding it rounds a
// small value to a subnormal, and leaves that subnormal's code in the sum's low bits.
TIGHTLANE_DEVICE uint32_t subnormal_anchor_bits(FloatLayout layout) {
  const uint32_t exponent =
      kFloatBias + 1 - layout.bias + kFloatFractionBits - layout.fraction_bits;
  return exponent << kFloatFractionBits;
}

// The code nearest to |value|, ties to even, as if the exponent field had no upper end.
TIGHTLANE_DEVICE uint32_t encode_magnitude(float value, FloatLayout layout) {
  const uint32_t bits = magnitude_bits(value);
  const uint32_t rebias = kFloatBias - layout.bias;
  if ((bits >> kFloatFractionBits) <= rebias) {
    const uint32_t anchor = subnormal_anchor_bits(layout);
    return bit_cast<uint32_t>(bit_cast<float>(bits) + bit_cast<float>(anchor)) - anchor;
  }
  const int dropped = kFloatFractionBits - layout.fraction_bits;
  const uint32_t below_half = (1u << (dropped - 1)) - 1;
  const uint32_t odd = (bits >> dropped) & 1;
  return ((bits + below_half + odd) >> dropped) - (rebias << layout.fraction_bits);
}

TIGHTLANE_DEVICE float decode_magnitude(uint32_t code, FloatLayout layout) {
  if ((code >> layout.fraction_bits) == 0) {
    const uint32_t anchor = subnormal_anchor_bits(layout);
    return bit_cast<float>(anchor + code) - bit_cast<float>(anchor);
  }
  const uint32_t rebias = kFloatBias - layout.bias;
  return bit_cast<float>((code << (kFloatFractionBits - layout.fraction_bits)) +
                         (rebias << kFloatFractionBits));
}

// Rounds to a 16-bit format that overflows to infinity.
TIGHTLANE_DEVICE uint16_t encode_16_bits(float value, FloatLayout layout, uint32_t infinity_code) {
  if (is_nan(value)) return 0x7FFF;
  return (sign_bit(value) ? 0x8000 : 0) | least(encode_magnitude(value, layout), infinity_code);
}

struct BFloat16 {
  uint16_t bits;
};

struct Float16 {
  static constexpr uint32_t kInfinityCode = 0x7C00;
  TIGHTLANE_DEVICE static FloatLayout layout() { return {10, 15}; }

  uint16_t bits;
};

TIGHTLANE_DEVICE float to_float(float value) { return value; }

TIGHTLANE_DEVICE float to_float(BFloat16 value) {
  return bit_cast<float>(static_cast<uint32_t>(value.bits) << 16);
}

TIGHTLANE_DEVICE float to_float(Float16 value) {
#if TIGHTLANE_PTX
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#elif defined(__HIP_DEVICE_COMPILE__)
  return static_cast<float>(bit_cast<_Float16>(value));
#else
  const uint32_t code = value.bits & 0x7FFF;
  const float magnitude = code < Float16::kInfinityCode
                              ? decode_magnitude(code, Float16::layout())
                              : bit_cast<float>(kFloatInfinityBits | code << 13);
  return code == value.bits ? magnitude : -magnitude;
#endif
}

// Rounds to nearest even.
template <class T>
TIGHTLANE_DEVICE T from_float(float value);

template <>
TIGHTLANE_DEVICE float from_float<float>(float value) {
  return value;
}

template <>
TIGHTLANE_DEVICE BFloat16 from_float<BFloat16>(float value) {
#if TIGHTLANE_PTX >= 800
  BFloat16 narrow;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
  return narrow;
#else
  return {encode_16_bits(value, {7, kFloatBias}, kFloatInfinityBits >> 16)};
#endif
}

template <>
TIGHTLANE_DEVICE Float16 from_float<Float16>(float value) {
#if TIGHTLANE_PTX
  Float16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
  return narrow;
#elif defined(__HIP_DEVICE_COMPILE__)
  return bit_cast<Float16>(static_cast<_Float16>(value));
#else
  return {encode_16_bits(value, Float16::layout(), Float16::kInfinityCode)};
#endif
}

}  // namespace tightlane::gpu
