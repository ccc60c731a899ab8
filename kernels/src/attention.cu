#include "attention.h"

#include "attention_plan.h"
#include "attention_softmax.h"
#include "attention_stage.h"
#include "merge.h"
#include "tightlane/gpu/launch.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

static_assert(kTileKeys == kAttentionWaves * kFragmentSize, "each wave scores one fragment");

// A block sums a slab of the output's columns in registers. Narrow heads take the smaller slab.
constexpr int kNarrowSlab = 128;
constexpr int kWideSlab = 512;

constexpr int kMergeThreads = 128;
constexpr int kPartVector = kVectorSize<float>;

// The results of a split request lie in the workspace as [request, row, split].
struct Parts {
  Rows<float, 2> out;
  Rows<float, 1> lse;
};

template <class Act>
struct Params {
  AttentionPlan plan;
  StoredRows<2> q;
  StoredRows<3> keys;
  StoredRows<3> values;
  Rows<const int32_t, 1> table;
  const float* sinks;
  Rows<Act, 2> out;
  Rows<float, 1> lse;
  Parts parts;
  int64_t depth;
  int64_t width;
  float score_scale;
  float value_scale;
  float logit_cap;
  Divisor page_size;
  Divisor group_heads;
  Divisor kv_heads;
  Divisor slabs;
  Divisor merge_threads;  // Of a row.

  TIGHTLANE_DEVICE float* lse_at(int64_t token, int64_t head) const {
    return lse.data ? lse.row(token) + head : nullptr;
  }
};

// What one block computes.
struct Work {
  AttentionRequest request;
  int64_t kv_head;
  int64_t slab;
  int64_t first_row;  // Among the request's rows of this KV head, by token and then by head.
  int rows;           // None if the block is not needed.
  int split;
  int splits;
  KeyRange keys;
};

struct TileRow {
  KeyRange visible;
  float sink;
  void* out;  // To Act, or to float if the request is split.
  float* lse;
};

template <class Act>
struct Shared {
  static constexpr int kChunk = kChunkWidth<Act>;

  MatrixStorage<Act, kTileRows, kChunk> queries;
  MatrixStorage<Act, kTileKeys, kChunk> cached;  // Keys, and then values.
  MatrixStorage<float, kTileRows, kTileKeys> products;
  MatrixStorage<Act, kTileRows, kTileKeys> weights;
  const uint8_t* query_rows[kTileRows];
  const uint8_t* key_rows[kTileKeys];  // Null for a hole.
  const uint8_t* value_rows[kTileKeys];
  float rescale[kTileRows];
  TileRow rows[kTileRows];
  RowTotal totals[kTileRows];
  Work work;
};

// The waves take turns at the slab's fragments.
template <int kSlab>
using Sums = Array<Fragment, kSlab / kFragmentSize / kAttentionWaves>;

TIGHTLANE_DEVICE int first_column_of_wave(int fragment) {
  return (fragment * kAttentionWaves + thread_in_block() / kWaveSize) * kFragmentSize;
}

template <class Act>
TIGHTLANE_DEVICE Work work_of_block(const Params<Act>& params) {
  const AttentionPlan& plan = params.plan;
  const auto [item_and_head, slab] = params.slabs.divide(block_in_grid());
  const auto [item, kv_head] = params.kv_heads.divide(item_and_head);
  const AttentionRequest request = plan.request_of_item(item);
  if (request.tokens == 0) return {};

  const int64_t in_request = item - plan.first_item(request.index);
  const int64_t tiles = plan.tiles(request.tokens);
  const int splits = plan.splits(request);
  if (in_request >= tiles * splits) return {};
  const auto split = static_cast<int>(in_request / tiles);
  const int64_t first_row = (in_request - split * tiles) * kTileRows;
  const int rows = count_before(request.tokens * plan.group_heads, first_row, kTileRows);
  const KeyRange visible = plan.visible(request, params.group_heads.divide(first_row).quotient,
                                        params.group_heads.divide(first_row + rows - 1).quotient);
  return {request, kv_head, slab,   first_row,
          rows,    split,   splits, visible.within(plan.keys_of_split(request, split))};
}

template <class Act>
TIGHTLANE_DEVICE void locate_row(const Params<Act>& params, Shared<Act>& shared, int index) {
  const Work& work = shared.work;
  const AttentionRequest& request = work.request;
  TileRow row = {.visible = {}, .sink = -kInfinity, .out = nullptr, .lse = nullptr};
  if (index < work.rows) {
    const auto [query, in_group] = params.group_heads.divide(work.first_row + index);
    const int64_t token = request.first_token + query;
    const int64_t head = work.kv_head * params.plan.group_heads + in_group;
    shared.query_rows[index] = params.q.row(token, head);
    row.visible = params.plan.visible(request, query, query).within(work.keys);
    if (params.sinks && work.split == 0 && request.index < params.plan.requests) {
      row.sink = params.sinks[head];
    }
    if (work.splits == 1) {
      row.out = params.out.row(token, head);
      row.lse = params.lse_at(token, head);
    } else {
      const int64_t part = (query * params.plan.heads + head) * work.splits + work.split;
      row.out = params.parts.out.row(request.index, part);
      row.lse = params.parts.lse.row(request.index) + part;
    }
    if (work.slab > 0) row.lse = nullptr;
  }
  shared.rows[index] = row;
}

template <class Act>
TIGHTLANE_DEVICE void locate_key(const Params<Act>& params, Shared<Act>& shared, int index,
                                 int64_t position) {
  const int32_t* table = params.table.row(shared.work.request.index);
  int64_t page = -1;
  int64_t offset = 0;
  if (params.plan.query_start_loc != nullptr) {
    const Division place = params.page_size.divide(position);
    page = table[place.quotient];
    offset = place.remainder;
  } else if (const int32_t slot = table[position]; slot >= 0) {
    const Division place = params.page_size.divide(slot);
    page = place.quotient;
    offset = place.remainder;
  }
  const int64_t head = shared.work.kv_head;
  shared.key_rows[index] = page < 0 ? nullptr : params.keys.row(page, offset, head);
  shared.value_rows[index] = page < 0 ? nullptr : params.values.row(page, offset, head);
}

// Leaves the dot product of each row with each of the tile's `keys` in shared.products.
template <class Act>
TIGHTLANE_DEVICE void multiply_queries_by_keys(const Params<Act>& params, Shared<Act>& shared,
                                               int keys, bool is_first_tile) {
  constexpr int kChunk = kChunkWidth<Act>;
  const int first_key = first_column_of_wave(0);
  Fragment products = {};
  for (int64_t first = 0; first < params.depth; first += kChunk) {
    if (first > 0) __syncthreads();
    const int width = count_before(params.depth, first, kChunk);
    stage(shared.cached.matrix(), {shared.key_rows, keys, params.keys.dtype, first, width});
    if (is_first_tile || params.depth > kChunk) {
      stage(shared.queries.matrix(),
            {shared.query_rows, shared.work.rows, params.q.dtype, first, width});
    }
    finish_copies();
    if (first_key >= keys) continue;
    multiply_add<Operand::kTransposed>(products, shared.queries.matrix(),
                                       shared.cached.matrix().from(first_key, 0),
                                       whole_fragments(width));
  }
  if (first_key < keys) {
    TIGHTLANE_UNROLL
    for (int r = 0; r < Fragment::kRows; ++r) {
      TIGHTLANE_UNROLL
      for (int c = 0; c < Fragment::kColumns; ++c) {
        *shared.products.matrix().at(Fragment::row(r), first_key + Fragment::column(c)) =
            products.values[r][c];
      }
    }
  }
  __syncthreads();
}

// A decode step often has few rows, and then some waves have no softmax to compute.
TIGHTLANE_DEVICE bool wave_has_rows(int rows) {
  return thread_in_block() / kWaveSize * (kTileRows / kAttentionWaves) < rows;
}

// Turns shared.products into shared.weights and shared.rescale.
template <class Act>
TIGHTLANE_DEVICE void weigh_keys(const Params<Act>& params, Shared<Act>& shared,
                                 OnlineSoftmax<Act>& softmax, int64_t first_position) {
  const int row = thread_in_block() / kRowThreads;
  const int first_key = thread_in_block() % kRowThreads * kThreadKeys;
  Act* weights = shared.weights.matrix().at(row, first_key);
  if (!wave_has_rows(shared.work.rows)) {
    store_aligned(weights, Vector<Act, kThreadKeys>{});
    if (first_key == 0) shared.rescale[row] = 0.0f;
    return;
  }
  const KeyRange visible = shared.rows[row].visible;
  const int begin = count_before(visible.begin, first_position + first_key, kThreadKeys);
  const int end = count_before(visible.end, first_position + first_key, kThreadKeys);

  Floats<kThreadKeys> scores = {};
  if (begin < end) {
    scores = to_floats(load_aligned<kThreadKeys>(shared.products.matrix().at(row, first_key)));
  }
  TIGHTLANE_UNROLL
  for (int i = 0; i < kThreadKeys; ++i) {
    if (i < begin || i >= end || shared.key_rows[first_key + i] == nullptr) {
      scores[i] = -kInfinity;
      continue;
    }
    scores[i] *= params.score_scale;
    if (params.logit_cap > 0) {
      scores[i] = params.logit_cap * gpu::tanh(divide(scores[i], params.logit_cap));
    }
  }
  const float rescale = softmax.advance(scores);
  store_aligned(weights, from_floats<Act>(scores));
  if (first_key == 0) shared.rescale[row] = rescale;
}

template <class Act>
TIGHTLANE_DEVICE void stage_values(const Params<Act>& params, Shared<Act>& shared, int keys,
                                   int64_t first) {
  stage(shared.cached.matrix(), {shared.value_rows, keys, params.values.dtype, first,
                                 count_before(params.width, first, kChunkWidth<Act>)});
}

// The first chunk of values must already be on its way.
template <int kSlab, class Act>
TIGHTLANE_DEVICE void add_weighted_values(const Params<Act>& params, Shared<Act>& shared,
                                          Sums<kSlab>& sums, int keys) {
  constexpr int kChunk = kChunkWidth<Act>;
  constexpr int kChunkFragments = kChunk / kFragmentSize / kAttentionWaves;
  const int64_t slab_start = shared.work.slab * kSlab;
  const int width = count_before(params.width, slab_start, kSlab);
  finish_copies();
  TIGHTLANE_UNROLL
  for (int chunk = 0; chunk < kSlab / kChunk; ++chunk) {
    const int first = chunk * kChunk;
    if (first >= width) break;
    if (chunk > 0) {
      __syncthreads();
      stage_values(params, shared, keys, slab_start + first);
      finish_copies();
    }
    TIGHTLANE_UNROLL
    for (int fragment = 0; fragment < kChunkFragments; ++fragment) {
      const int column = first_column_of_wave(fragment);
      if (first + column >= width) break;
      Fragment& sum = sums[chunk * kChunkFragments + fragment];
      TIGHTLANE_UNROLL
      for (int r = 0; r < Fragment::kRows; ++r) {
        const float rescale = shared.rescale[Fragment::row(r)];
        TIGHTLANE_UNROLL
        for (int c = 0; c < Fragment::kColumns; ++c) sum.values[r][c] *= rescale;
      }
      multiply_add<Operand::kPlain>(sum, shared.weights.matrix(),
                                    shared.cached.matrix().from(0, column), whole_fragments(keys));
    }
  }
}

template <int kSlab, class Out, class Act>
TIGHTLANE_DEVICE void store_means(const Params<Act>& params, const Shared<Act>& shared,
                                  const Sums<kSlab>& sums) {
  const int64_t slab_start = shared.work.slab * kSlab;
  const int width = count_before(params.width, slab_start, kSlab);
  TIGHTLANE_UNROLL
  for (int r = 0; r < Fragment::kRows; ++r) {
    const int row = Fragment::row(r);
    if (row >= shared.work.rows) break;
    const RowTotal total = shared.totals[row];
    Out* out = static_cast<Out*>(shared.rows[row].out) + slab_start;
    // An empty row's sums hold the NaN of any value that another row of the tile sees.
    const auto mean = [&](float sum) {
      return total.is_empty ? 0.0f : sum * total.normaliser * params.value_scale;
    };
    TIGHTLANE_UNROLL
    for (int fragment = 0; fragment < kSlab / kFragmentSize / kAttentionWaves; ++fragment) {
      const Floats<Fragment::kColumns>& values = sums[fragment].values[r];
      TIGHTLANE_UNROLL
      for (int c = 0; c < Fragment::kColumns; c += 2) {
        const int column = first_column_of_wave(fragment) + Fragment::column(c);
        if (column >= width) break;
        store_floats(out + column, Floats<2>{mean(values[c]), mean(values[c + 1])}, width - column);
      }
    }
  }
}

// Split:     a block takes 16 rows that share a KV head, one split of their keys and one slab of
//            the output's columns. It walks the keys in tiles of 64, with an online softmax.
// Invariant: only positions that some row of the block sees are looked up or read; zeros stand in
//            for the rest. A hidden score is replaced, never scaled.
// Reason:    dead cache slots and table entries hold anything. Rows of one KV head share each load,
//            and splits give a short batch of long requests enough blocks.
template <class Act, int kSlab>
__global__ void __launch_bounds__(kAttentionThreads) attend_by_tile(const Params<Act> params) {
  __shared__ Shared<Act> shared;
  const int thread = thread_in_block();
  if (thread == 0) shared.work = work_of_block(params);
  __syncthreads();
  if (shared.work.rows == 0) return;
  if (thread < kTileRows) locate_row(params, shared, thread);

  const KeyRange range = shared.work.keys;
  OnlineSoftmax<Act> softmax;
  Sums<kSlab> sums = {};
  for (int64_t first = range.begin; first < range.end; first += kTileKeys) {
    const int keys = count_before(range.end, first, kTileKeys);
    if (thread < keys) locate_key(params, shared, thread, first + thread);
    __syncthreads();
    multiply_queries_by_keys(params, shared, keys, first == range.begin);
    stage_values(params, shared, keys, shared.work.slab * kSlab);
    weigh_keys(params, shared, softmax, first);
    add_weighted_values<kSlab>(params, shared, sums, keys);
  }
  if (range.size() == 0) __syncthreads();  // For the rows; the loop has had no barrier.

  if (wave_has_rows(shared.work.rows)) {
    const int row = thread / kRowThreads;
    const RowTotal total = softmax.finish(shared.rows[row].sink);
    if (thread % kRowThreads == 0) {
      shared.totals[row] = total;
      if (shared.rows[row].lse != nullptr) *shared.rows[row].lse = total.lse;
    }
  }
  __syncthreads();
  if (shared.work.splits == 1) {
    store_means<kSlab, Act>(params, shared, sums);
  } else {
    store_means<kSlab, float>(params, shared, sums);
  }
}

// Split:     each request has the threads of the largest that could be split; a thread takes two
//            vectors of one row.
// Invariant: it derives the request's splits as attend_by_tile did, so it reads just those parts.
// Reason:    the rest of the workspace holds anything.
template <class Act>
__global__ void __launch_bounds__(kMergeThreads) merge_splits(const Params<Act> params) {
  const AttentionPlan& plan = params.plan;
  const Division thread = params.merge_threads.divide(thread_in_grid());
  const int64_t index = thread.quotient / plan.split_rows;
  const int64_t row = thread.quotient % plan.split_rows;
  if (index >= plan.requests) return;
  const AttentionRequest request = plan.request(index);
  if (row >= request.tokens * plan.heads) return;
  const int splits = plan.splits(request);
  if (splits == 1) return;

  const auto part_at = [&](int64_t split) {
    const int64_t part = row * splits + split;
    return Part<float>{params.parts.out.row(index, part), params.parts.lse.row(index) + part};
  };
  const int64_t token = request.first_token + row / plan.heads;
  const int64_t head = row % plan.heads;
  merge_parts<kPartVector>(splits, part_at, {thread.remainder, params.merge_threads, params.width},
                           params.out.row(token, head), params.lse_at(token, head));
}

int64_t part_width(const Attention& attention) {
  return round_up(attention.out.shape[2], kPartVector);
}

Parts parts_in_workspace(const Attention& attention, const AttentionPlan& plan) {
  const Tensor out = Tensor::contiguous(attention.workspace.data, DType::kFloat32,
                                        {plan.requests, plan.part_rows, part_width(attention)});
  return {out, Tensor::contiguous(out.as<float>() + out.element_count(), DType::kFloat32,
                                  {plan.requests, plan.part_rows})};
}

Status check_workspace(const Tensor& workspace, int64_t needed) {
  if (needed == 0) return {};
  Validator check;
  Axis bytes{"bytes"};
  check.tensor("workspace", workspace, DType::kUint8, {&bytes});
  check.require(bytes.size >= needed, "workspace has %ld bytes; expected at least %ld", bytes.size,
                needed);
  check.require(reinterpret_cast<uintptr_t>(workspace.data) % kVectorBytes == 0,
                "workspace is not aligned to %d bytes", kVectorBytes);
  return check.status();
}

template <class Act>
Status launch_for(const Attention& attention, Stream stream) {
  const AttentionPlan plan(attention);
  const int64_t width = attention.out.shape[2];
  const Params<Act> params = {
      .plan = plan,
      .q = attention.q,
      .keys = attention.keys,
      .values = attention.values,
      .table = attention.table,
      .sinks = data_or_null<const float>(attention.sinks),
      .out = attention.out,
      .lse = attention.lse,
      .parts = parts_in_workspace(attention, plan),
      .depth = attention.q.shape[2],
      .width = width,
      .score_scale = attention.score_scale,
      .value_scale = attention.value_scale,
      .logit_cap = attention.logit_cap,
      .page_size = attention.keys.shape[1],
      .group_heads = plan.group_heads,
      .kv_heads = attention.keys.shape[2],
      .slabs = greatest<int64_t>(1, ceil_div(width, kWideSlab)),
      .merge_threads = MergeColumns<kPartVector>::threads_per_row(width),
  };
  const auto kernel =
      width <= kNarrowSlab ? attend_by_tile<Act, kNarrowSlab> : attend_by_tile<Act, kWideSlab>;
  const int64_t blocks = plan.items() * params.kv_heads.value() * params.slabs.value();
  const Status status = launch(kernel, {blocks, kAttentionThreads}, stream, params);
  if (!status.ok()) return status;
  const int64_t threads = plan.requests * plan.split_rows * params.merge_threads.value();
  return launch(merge_splits<Act>, thread_per_item(threads, kMergeThreads), stream, params);
}

}  // namespace

int64_t workspace_bytes(const Attention& attention) {
  const AttentionPlan plan(attention);
  return plan.requests * plan.part_rows * (part_width(attention) + 1) * int64_t{sizeof(float)};
}

Status attend(const Attention& attention, Stream stream) {
  const Status status = check_workspace(attention.workspace, workspace_bytes(attention));
  if (!status.ok() || attention.q.shape[0] == 0 || attention.q.shape[1] == 0) return status;
  return with_act_type(attention.out.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(attention, stream); });
}

}  // namespace tightlane::kernels
