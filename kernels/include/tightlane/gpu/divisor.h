// Division by a value that many divisions share. A GPU has no instruction for either kind.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/platform.h"

namespace tightlane::gpu {

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// Divides any index from 0 to 2^63 - 1 with one wide multiplication. Made on the host.
class Divisor {
 public:
  // A divisor of 0 may be made, for an empty grid, but not used.
  Divisor(int64_t value = 0) : value_(value) {
    if (value == 0) return;
    while ((uint64_t{1} << shift_) < static_cast<uint64_t>(value)) ++shift_;
    multiplier_ = static_cast<uint64_t>(((Wide{1} << (63 + shift_)) + value - 1) / value);
  }

  TIGHTLANE_HOST_DEVICE int64_t value() const { return value_; }

  TIGHTLANE_DEVICE Division divide(int64_t index) const {
    const Wide product = Wide{static_cast<uint64_t>(index) << 1} * multiplier_;
    const auto quotient = static_cast<int64_t>(static_cast<uint64_t>(product >> 64) >> shift_);
    return {quotient, index - quotient * value_};
  }

 private:
  using Wide = __uint128_t;

  int64_t value_;
  uint64_t multiplier_ = 0;
  int shift_ = 0;
};

// Divides by a scale above 0. A quotient from 2^-40 to 2^40 in magnitude is correctly rounded, as
// are zeros, infinities and NaN; any other keeps its sign and stays near or past that range. It is
// several times cheaper than `divide`, which on CUDA also takes a slow path for every zero.
class ScaleDivisor {
 public:
  TIGHTLANE_DEVICE explicit ScaleDivisor(float scale)
      : scale_(scale), reciprocal_(gpu::divide(1.0f, scale)) {}

  template <int kSize>
  TIGHTLANE_DEVICE Floats<kSize> divide(Floats<kSize> values) const {
    if (scale_ == 1.0f) return values;
    if (scale_ > 1 / kLimit && scale_ < kLimit) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) values[i] = multiply_and_repair(values[i]);
    } else {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) values[i] = gpu::divide(values[i], scale_);
    }
    return values;
  }

 private:
  static constexpr float kLimit = 0x1p41f;

  // The product rounds twice, so its last place can be wrong. One step on the residual, which the
  // limits keep from overflow and underflow, repairs it. This choice of signs keeps -0.
  TIGHTLANE_DEVICE float multiply_and_repair(float value) const {
    const float estimate = value * reciprocal_;
    const float excess = gpu::fma(estimate, scale_, -value);
    return gpu::abs(estimate) < kLimit ? gpu::fma(-excess, reciprocal_, estimate) : estimate;
  }

  float scale_;
  float reciprocal_;
};

}  // namespace tightlane::gpu
