// Arithmetic that reads the same on every platform. The library is built with contraction off, so
// a multiply and an add fuse only where a kernel says `fma`.
#pragma once

#include "tightlane/gpu/platform.h"

#if defined(TIGHTLANE_CPU_WAVE_SIZE)
#define TIGHTLANE_LIBM(name) __builtin_##name  // Spares each source the cost of <cmath>.
#else
#define TIGHTLANE_LIBM(name) ::name
#endif

namespace tightlane::gpu {

inline constexpr float kInfinity = __builtin_huge_valf();
inline constexpr float kLog2E = 1.44269504088896340736f;

template <class T>
TIGHTLANE_HOST_DEVICE constexpr T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TIGHTLANE_HOST_DEVICE constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}

TIGHTLANE_HOST_DEVICE constexpr int64_t ceil_div(int64_t count, int64_t step) {
  return (count + step - 1) / step;
}

TIGHTLANE_HOST_DEVICE constexpr int64_t round_up(int64_t count, int64_t step) {
  return ceil_div(count, step) * step;
}

TIGHTLANE_DEVICE float fma(float a, float b, float c) { return TIGHTLANE_LIBM(fmaf)(a, b, c); }
TIGHTLANE_DEVICE float abs(float x) { return TIGHTLANE_LIBM(fabsf)(x); }
TIGHTLANE_DEVICE float exp(float x) { return TIGHTLANE_LIBM(expf)(x); }
TIGHTLANE_DEVICE float log(float x) { return TIGHTLANE_LIBM(logf)(x); }
TIGHTLANE_DEVICE float tanh(float x) { return TIGHTLANE_LIBM(tanhf)(x); }
TIGHTLANE_DEVICE float max_ignoring_nan(float a, float b) { return TIGHTLANE_LIBM(fmaxf)(a, b); }

// Correctly rounded, even under nvcc's --use_fast_math.
TIGHTLANE_DEVICE float divide(float a, float b) {
#if TIGHTLANE_PTX
  return __fdiv_rn(a, b);
#else
  return a / b;
#endif
}

// The fast_ functions are within 2 ulp, and may treat denormal arguments and results as zero.
TIGHTLANE_DEVICE float fast_exp2(float x) {
#if TIGHTLANE_PTX
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return TIGHTLANE_LIBM(exp2f)(x);
#endif
}

TIGHTLANE_DEVICE float fast_reciprocal(float x) {
#if TIGHTLANE_PTX
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1.0f / x;
#endif
}

TIGHTLANE_DEVICE float fast_rsqrt(float x) {
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  return 1.0f / __builtin_sqrtf(x);
#else
  return ::rsqrtf(x);
#endif
}

TIGHTLANE_DEVICE float sigmoid(float x) { return fast_reciprocal(1.0f + gpu::exp(-x)); }
TIGHTLANE_DEVICE float silu(float x) { return x * sigmoid(x); }

// Above 20 the result is x to within 3e-9, and exp(x) would soon overflow.
TIGHTLANE_DEVICE float softplus(float x) {
  return x > 20.0f ? x : TIGHTLANE_LIBM(log1pf)(gpu::exp(x));
}

}  // namespace tightlane::gpu

#undef TIGHTLANE_LIBM
