// The one kernel of state_commit, slot_load and embed_scatter: copy equally shaped entries from one
// tensor to another, bit for bit. Each op says through a `Route` which entry goes where.
#pragma once

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"

namespace tightlane::kernels::copy_entries {

using namespace gpu;

inline constexpr int kThreads = 256;
inline constexpr int kVectorsPerThread = 4;

// Where one entry starts in each tensor, in elements. A Route is a struct with the device function
// `Move operator()(int64_t entry) const`.
struct Move {
  bool is_wanted = false;
  int64_t source = 0;
  int64_t target = 0;
};

// An entry as contiguous runs, on at most two more axes.
struct Layout {
  int64_t run = 1;
  Divisor inner_runs = 1;
  int64_t outer_runs = 1;
  Strides<2> source;
  Strides<2> target;
};

// Of the last `axes` axes, at most three. Axes that are dense in both tensors join the run.
inline Layout layout_of(const Tensor& source, const Tensor& target, int axes) {
  Layout layout;
  int free_axis = 1;
  for (int from_end = 1; from_end <= axes; ++from_end) {
    const int64_t size = source.shape[source.rank - from_end];
    const int64_t source_stride = source.strides[source.rank - from_end];
    const int64_t target_stride = target.strides[target.rank - from_end];
    if (size == 1) continue;
    if (source_stride == layout.run && target_stride == layout.run) {
      layout.run *= size;
      continue;
    }
    if (free_axis == 1) {
      layout.inner_runs = size;
    } else {
      layout.outer_runs = size;
    }
    layout.source.by_axis[free_axis] = source_stride;
    layout.target.by_axis[free_axis--] = target_stride;
  }
  return layout;
}

template <class Word, class Route>
struct Params {
  const Word* source;
  Word* target;
  int64_t entries;
  Layout layout;
  Divisor run_vectors;
  int64_t entry_vectors;
  Divisor entry_threads;
  Route route;
};

// Split:     an entry's vectors are dealt in turn to its threads, kVectorsPerThread to each.
// Invariant: an entry that is not wanted is neither read nor written.
// Reason:    every access of a wave is contiguous, a thread's loads are in flight together, and it
//            asks the route only once.
template <class Word, class Route>
__global__ void __launch_bounds__(kThreads) copy_by_vector(const Params<Word, Route> params) {
  constexpr int kSize = kVectorSize<Word>;
  const auto [entry, first_vector] = params.entry_threads.divide(thread_in_grid());
  if (entry >= params.entries) return;
  const Move move = params.route(entry);
  if (!move.is_wanted) return;

  const Layout& layout = params.layout;
  Vector<Word, kSize> values[kVectorsPerThread];
  int64_t targets[kVectorsPerThread];
  int counts[kVectorsPerThread];
  TIGHTLANE_UNROLL
  for (int i = 0; i < kVectorsPerThread; ++i) {
    const int64_t vector = first_vector + i * params.entry_threads.value();
    const auto [run, in_run] = params.run_vectors.divide(vector);
    const auto [outer, inner] = layout.inner_runs.divide(run);
    const int64_t column = in_run * kSize;
    counts[i] = vector < params.entry_vectors ? count_before(layout.run, column, kSize) : 0;
    targets[i] = move.target + layout.target.offset(outer, inner) + column;
    values[i] = load<kSize>(
        params.source + move.source + layout.source.offset(outer, inner) + column, counts[i]);
  }
  TIGHTLANE_UNROLL
  for (int i = 0; i < kVectorsPerThread; ++i) {
    store(params.target + targets[i], values[i], counts[i]);
  }
}

// Copies entries 0 to `entries` - 1 of the route, each the last `axes` axes of both tensors.
template <class Route>
Status copy(const Tensor& source, const Tensor& target, int axes, int64_t entries,
            const Route& route, Stream stream) {
  if (source.element_count() == 0 || target.element_count() == 0) return {};
  return with_bits_type(source.dtype, [&](auto word) {
    using Word = decltype(word);
    const Layout layout = layout_of(source, target, axes);
    const int64_t run_vectors = ceil_div(layout.run, kVectorSize<Word>);
    const int64_t vectors = run_vectors * layout.inner_runs.value() * layout.outer_runs;
    const Params<Word, Route> params = {
        .source = source.as<const Word>(),
        .target = target.as<Word>(),
        .entries = entries,
        .layout = layout,
        .run_vectors = run_vectors,
        .entry_vectors = vectors,
        .entry_threads = ceil_div(vectors, kVectorsPerThread),
        .route = route,
    };
    return launch(copy_by_vector<Word, Route>,
                  thread_per_item(entries * params.entry_threads.value(), kThreads), stream,
                  params);
  });
}

}  // namespace tightlane::kernels::copy_entries
