// FP8 in its four formats. Conversion rounds to nearest even, saturates overflow and infinities to
// the largest finite value, and keeps NaN. No function here takes Fp8Format::kNone.
#pragma once

#include "tightlane/gpu/narrow_float.h"
#include "tightlane/gpu/vector.h"
#include "tightlane/kernels/fp8_format.h"

namespace tightlane::gpu {

using kernels::Fp8Format;

struct Fp8Layout {
  FloatLayout finite;
  uint32_t largest_code;
  uint32_t nan_code;  // In the fnuz formats it takes the place of -0.
};

TIGHTLANE_DEVICE Fp8Layout fp8_layout(Fp8Format format) {
  if (format == Fp8Format::kE4m3fn) return {{3, 7}, 0x7E, 0x7F};
  if (format == Fp8Format::kE4m3fnuz) return {{3, 8}, 0x7F, 0x80};
  if (format == Fp8Format::kE5m2) return {{2, 15}, 0x7B, 0x7F};
  return {{2, 16}, 0x7F, 0x80};
}

TIGHTLANE_DEVICE uint8_t to_fp8_in_software(float value, Fp8Format format) {
  const Fp8Layout layout = fp8_layout(format);
  if (is_nan(value)) return layout.nan_code;
  const uint32_t magnitude = least(encode_magnitude(value, layout.finite), layout.largest_code);
  const uint32_t code = (sign_bit(value) ? 0x80 : 0) | magnitude;
  return code == layout.nan_code ? 0 : code;
}

TIGHTLANE_DEVICE float from_fp8(uint8_t code, Fp8Format format) {
  if (format == Fp8Format::kE5m2) return to_float(Float16{static_cast<uint16_t>(code << 8)});
  const Fp8Layout layout = fp8_layout(format);
  const uint32_t magnitude = code & 0x7F;
  if (code == layout.nan_code || magnitude > layout.largest_code) return __builtin_nanf("");
  const float value = decode_magnitude(magnitude, layout.finite);
  return code == magnitude ? value : -value;
}

#if TIGHTLANE_PTX >= 890
TIGHTLANE_DEVICE uint32_t to_fp8_pair_in_hardware(float low, float high, Fp8Format format) {
  uint16_t pair;
  if (format == Fp8Format::kE4m3fn) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  }
  return pair;
}
#endif

// Uses the card's own instruction where it has one for the format.
template <int kSize>
TIGHTLANE_DEVICE Vector<uint8_t, kSize> to_fp8(const Floats<kSize>& values, Fp8Format format) {
  Vector<uint8_t, kSize> codes = {};
#if TIGHTLANE_PTX >= 890
  if (format == Fp8Format::kE4m3fn || format == Fp8Format::kE5m2) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; i += 4) {
      codes.words[i / 4] = to_fp8_pair_in_hardware(values[i], values[i + 1], format) |
                           to_fp8_pair_in_hardware(values[i + 2], values[i + 3], format) << 16;
    }
    return codes;
  }
#endif
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) codes.set(i, to_fp8_in_software(values[i], format));
  return codes;
}

template <int kSize>
TIGHTLANE_DEVICE Floats<kSize> from_e4m3fn(const Vector<uint8_t, kSize>& codes) {
  Floats<kSize> values;
#if TIGHTLANE_PTX >= 890
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; i += 2) {
    const auto pair = static_cast<uint16_t>(codes.words[i / 4] >> (i % 4 * 8));
    Vector<Float16, 2> halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves.words[0]) : "h"(pair));
    values[i] = to_float(halves[0]);
    values[i + 1] = to_float(halves[1]);
  }
#else
  TIGHTLANE_UNROLL
  for (int i = 0; i < kSize; ++i) values[i] = from_fp8(codes[i], Fp8Format::kE4m3fn);
#endif
  return values;
}

}  // namespace tightlane::gpu
