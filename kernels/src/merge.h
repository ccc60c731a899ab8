// The merge of attention results over disjoint sets of keys.
#pragma once

#include "softmax.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/strided.h"

namespace tightlane::kernels {

// The columns of a row that one thread merges: kVectors vectors of kSize elements. They lie apart,
// so that neighbouring threads read neighbouring vectors.
template <int kSize>
struct MergeColumns {
  static constexpr int kVectors = 2;

  int64_t first;
  int64_t step;
  int64_t width;

  // At least one, since a row without columns still has an lse.
  static int64_t threads_per_row(int64_t width) {
    return gpu::greatest<int64_t>(1, gpu::ceil_div(width, int64_t{kVectors} * kSize));
  }

  TIGHTLANE_DEVICE MergeColumns(int64_t thread, const gpu::Divisor& threads, int64_t row_width)
      : first(thread * kSize), step(threads.value() * kSize), width(row_width) {}

  TIGHTLANE_DEVICE int operator()(int vector) const {
    return gpu::count_before(width, first + vector * step, kSize);
  }
};

template <class T>
struct Part {
  const T* out;
  const float* lse;
};

// Merges the parts that part_at(n) gives, in order, and writes this thread's columns of `out`.
// `lse` may be null. A part whose lse is -inf is skipped, since a weight of zero would keep its
// NaN. The running result is a mean rather than a sum, so it cannot overflow.
template <int kSize, int kPartsPerPass = 2, class PartAt, class Out>
TIGHTLANE_DEVICE void merge_parts(int64_t parts, PartAt part_at, MergeColumns<kSize> columns,
                                  Out* out, float* lse) {
  using namespace gpu;
  constexpr int kVectors = MergeColumns<kSize>::kVectors;
  Array<Floats<kSize>, kVectors> mean = {};
  float max = -kInfinity;
  float total = 0.0f;

  for (int64_t first = 0; first < parts; first += kPartsPerPass) {
    // All loads come first, so that they are in flight together.
    float part_lse[kPartsPerPass];
    decltype(load_strided<kSize, kVectors>(part_at(0).out, 0, columns)) rows[kPartsPerPass] = {};
    TIGHTLANE_UNROLL
    for (int n = 0; n < kPartsPerPass; ++n) {
      part_lse[n] = -kInfinity;
      if (first + n >= parts) continue;
      const auto part = part_at(first + n);
      part_lse[n] = *part.lse;
      rows[n] = load_strided<kSize, kVectors>(part.out + columns.first, columns.step, columns);
    }

    const float old_max = max;
    TIGHTLANE_UNROLL
    for (int n = 0; n < kPartsPerPass; ++n) max = max_ignoring_nan(max, part_lse[n]);
    const SoftmaxWeight weight(max, Temperature(1.0f));
    const float earlier = total * weight(old_max);
    total = earlier;
    TIGHTLANE_UNROLL
    for (int n = 0; n < kPartsPerPass; ++n) total += weight(part_lse[n]);
    if (total == 0.0f) continue;

    const float reciprocal = fast_reciprocal(total);
    const float kept = total == earlier ? 1.0f : earlier * reciprocal;
    TIGHTLANE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kSize; ++i) mean[v][i] *= kept;
    }
    TIGHTLANE_UNROLL
    for (int n = 0; n < kPartsPerPass; ++n) {
      if (part_lse[n] == -kInfinity) continue;
      const float share = weight(part_lse[n]) * reciprocal;
      TIGHTLANE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Floats<kSize> values = to_floats(rows[n][v]);
        TIGHTLANE_UNROLL
        for (int i = 0; i < kSize; ++i) mean[v][i] = gpu::fma(share, values[i], mean[v][i]);
      }
    }
  }

  store_strided(out + columns.first, columns.step, mean, columns);
  if (lse != nullptr && columns.first == 0) *lse = max + gpu::log(total);
}

}  // namespace tightlane::kernels
