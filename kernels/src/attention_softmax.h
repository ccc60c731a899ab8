// The online softmax of one row of a tile, shared among neighbouring threads.
#pragma once

#include <type_traits>

#include "attention_plan.h"
#include "attention_stage.h"
#include "softmax.h"

namespace tightlane::kernels {

inline constexpr int kRowThreads = kAttentionThreads / kTileRows;
inline constexpr int kThreadKeys = kTileKeys / kRowThreads;

struct RowTotal {
  bool is_empty;
  float normaliser;  // Turns the sum of weighted values into their mean.
  float lse;
};

// Every thread of a wave must make the same calls.
template <class Act>
class OnlineSoftmax {
 public:
  // Turns this thread's scores, -inf where hidden, into weights. Gives the factor that brings
  // earlier weights to the same scale.
  TIGHTLANE_DEVICE float advance(gpu::Floats<kThreadKeys>& scores) {
    const float old_max = max_;
    float max = old_max;
    TIGHTLANE_UNROLL
    for (int i = 0; i < kThreadKeys; ++i) max = gpu::max_ignoring_nan(max, scores[i]);
    max_ = gpu::wave_max(max, kRowThreads);

    const SoftmaxWeight weight(max_, Temperature(1.0f));
    const float rescale = weight(old_max);
    float sum = sum_ * rescale;
    TIGHTLANE_UNROLL
    for (int i = 0; i < kThreadKeys; ++i) {
      const float share = scores[i] == -gpu::kInfinity ? 0.0f : weight(scores[i]);
      sum += share;
      scores[i] = share * kGain;
    }
    sum_ = sum;
    return rescale;
  }

  // `sink` is -inf if there is none.
  TIGHTLANE_DEVICE RowTotal finish(float sink) const {
    const float sum = gpu::wave_sum(sum_, kRowThreads);
    if (sum == 0.0f) return {true, 0.0f, sink};
    const float max = gpu::max_ignoring_nan(max_, sink);
    const SoftmaxWeight weight(max, Temperature(1.0f));
    const float total = gpu::fma(sum, weight(max_), weight(sink));
    return {false, gpu::divide(weight(max_), total * kGain), max + gpu::log(total)};
  }

 private:
  // Multiplies every weight, so that small ones do not underflow when they are rounded to f16.
  static constexpr float kGain = std::is_same_v<Act, gpu::Float16> ? 0x1p15f : 1.0f;

  float max_ = -gpu::kInfinity;
  float sum_ = 0.0f;  // Of this thread's keys.
};

}  // namespace tightlane::kernels
