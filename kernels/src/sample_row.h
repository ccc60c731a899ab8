// How a block reads one row of probabilities.
#pragma once

#include "team.h"

namespace tightlane::kernels {

// A probability's bits. Those above 0 have the order of their values, and all others lie below 1,
// so a search over keys ends whatever a row holds.
using ProbabilityKey = int32_t;

TIGHTLANE_DEVICE ProbabilityKey key_of(float probability) {
  // A NaN counts as infinite, which leaves room for a key above it.
  return gpu::least<ProbabilityKey>(gpu::bit_cast<ProbabilityKey>(probability),
                                    gpu::kFloatInfinityBits);
}

// Each wave of the block has a segment of consecutive tokens, and its lanes take turns inside it.
struct SampleRow {
  const float* probs;
  int vocabulary;
  int segment_size;

  TIGHTLANE_DEVICE static int wave() { return gpu::thread_in_block() / gpu::kWaveSize; }
  TIGHTLANE_DEVICE static int lanes() { return gpu::least(gpu::block_threads(), gpu::kWaveSize); }

  TIGHTLANE_DEVICE int segment_begin(int segment) const {
    return gpu::least(segment * segment_size, vocabulary);
  }

  TIGHTLANE_DEVICE Portion<float> first_portion() const {
    return Portion<float>::of(gpu::lane_in_wave(), lanes(), segment_begin(wave()),
                              segment_begin(wave() + 1));
  }

  // Visits this thread's probabilities in a fixed order, and perhaps some zeros.
  template <class Visit>
  TIGHTLANE_DEVICE void for_each(Visit visit) const {
    for (auto portion = first_portion(); !portion.empty(); portion = portion.next()) {
      const auto values = portion.load(probs);
      portion.for_each([&](int v, int e) { visit(values[v][e]); });
    }
  }
};

}  // namespace tightlane::kernels
