// The chunked form of the gated delta rule. Let M be the state before a chunk, and D(s, t) the
// product of the decays of its tokens after s, up to and with t. Then, for each of its tokens,
//
//     d_t = beta_t (v_t - M D(-1, t) k_t - sum_{s < t} (k_t . D(s, t) k_s) d_s)
//     o_t =               M D(-1, t) q_t + sum_{s <= t} (q_t . D(s, t) k_s) d_s
//
// and the state after its last token e is M D(-1, e) + sum_s d_s (D(s, e) k_s)^T.
#include "tightlane/kernels/gated_delta_prefill.h"

#include "gated_delta_grid.h"
#include "gated_delta_validator.h"

namespace tightlane::kernels {
namespace {

using namespace gated_delta;

constexpr int kMaxChunk = 16;
constexpr int kChunkFactors = 512;  // Of all of a chunk's tokens: 24 KB.
constexpr int kPatchesPerLane = 8;
constexpr int kMaxKeySize = 32 * kPatchesPerLane * kChannels;

struct alignas(kVectorBytes) RowPatch : Patch<1> {};

// One state row, over a few lanes. Shared memory starts with the block's rows, where each lane has
// patches that no other touches.
struct RowTile {
  static constexpr int kRows = 1;
  static constexpr int kMaxThreads = 128;

  int lane;
  int lanes;
  int key_size;

  TIGHTLANE_HOST_DEVICE static int patches_of(int key_size) {
    return static_cast<int>(ceil_div(key_size, kChannels));
  }
  static int lanes_for(int key_size) {
    return width_for(ceil_div(patches_of(key_size), kPatchesPerLane));
  }
  static size_t shared_bytes(int key_size, int threads) {
    return ceil_div(patches_of(key_size), lanes_for(key_size)) * threads * sizeof(RowPatch);
  }

  template <class Visit>
  TIGHTLANE_DEVICE void for_each_patch(Visit visit) const {
    RowPatch* patch = dynamic_shared<RowPatch>() + thread_in_block();
    for (int index = lane; index < patches_of(key_size); index += lanes) {
      visit(*patch, index, key_size - index * kChannels);
      patch += block_threads();
    }
  }
};

template <class Act>
struct Params {
  StepParams<Act> step;
  PackedBatch batch;
  const uint8_t* has_initial_state;
  int chunk_size;
  int token_lanes;        // How many lanes work on one token's factors.
  size_t factors_offset;  // In shared memory, in bytes.
};

// A vector's products with the key and the query of each token of a chunk, in turn.
using Products = Floats<2 * kMaxChunk>;

// Of a token's key and query with an earlier token's decayed key.
struct alignas(8) Overlap {
  float key;
  float query;
};

// What a block's rows share of one chunk, in shared memory.
struct Chunk {
  int64_t first_token;
  int tokens;
  int patches;
  Factors* factors;                // [token][patch]
  RowPatch* whole_decay;           // [patch]: D(-1, e)
  Overlap (*overlaps)[kMaxChunk];  // [t][s], for s <= t
  float* betas;

  TIGHTLANE_DEVICE Factors& at(int token, int patch) const {
    return factors[token * patches + patch];
  }
};

// Loops to the constant, so that arrays indexed by the token stay in registers. A whole chunk has
// no branch between its tokens, so their loads overlap.
template <class Visit>
TIGHTLANE_DEVICE void for_each_token(const Chunk& chunk, Visit visit) {
  if (chunk.tokens == kMaxChunk) {
    TIGHTLANE_UNROLL
    for (int token = 0; token < kMaxChunk; ++token) visit(token);
    return;
  }
  TIGHTLANE_UNROLL
  for (int token = 0; token < kMaxChunk; ++token) {
    if (token < chunk.tokens) visit(token);
  }
}

TIGHTLANE_DEVICE void add_products(Products& products, int token, Factors factors,
                                   const Floats<kChannels>& vector) {
  products[2 * token] = add_dot(products[2 * token], vector, factors.k, kChannels);
  products[2 * token + 1] = add_dot(products[2 * token + 1], vector, factors.q, kChannels);
}

// Groups of lanes take the tokens in turn. A group past the last token has no channels: it only
// takes part in its wave's shuffles.
template <class Visit>
TIGHTLANE_DEVICE void share_tokens(const Chunk& chunk, int lanes, int key_size, Visit visit) {
  for (int round = 0; round < chunk.tokens; round += block_threads() / lanes) {
    const int token = round + thread_in_block() / lanes;
    const bool is_busy = token < chunk.tokens;
    const RowTile group = {thread_in_block() % lanes, lanes, is_busy ? key_size : 0};
    visit(group, is_busy ? token : 0, is_busy && group.lane == 0);
  }
}

// Column `source` of both triangles. The key is decayed a token at a time: a ratio of cumulative
// decays would overflow, and a difference of cumulative gates would cancel.
TIGHTLANE_DEVICE void find_overlaps(Chunk chunk, RowTile group, int source, bool stores) {
  Products products = {};
  group.for_each_patch([&](auto& /*patch*/, int index, int /*count*/) {
    Floats<kChannels> key = chunk.at(source, index).k;
    for_each_token(chunk, [&](int token) {
      if (token < source) return;
      const Factors later = chunk.at(token, index);
      if (token > source) {
        TIGHTLANE_UNROLL
        for (int i = 0; i < kChannels; ++i) key[i] *= later.decay[i];
      }
      add_products(products, token, later, key);
    });
  });
  const Products sums = wave_sum(Products(products), group.lanes);
  if (!stores) return;
  for_each_token(chunk, [&](int token) {
    chunk.overlaps[token][source] = {sums[2 * token], sums[2 * token + 1]};
  });
}

// In place: q and k become D(-1, t) q and D(-1, t) k, and `decay` becomes D(t, e) k.
TIGHTLANE_DEVICE void fold_decays(Chunk chunk) {
  for (int at = thread_in_block(); at < chunk.patches * kChannels; at += block_threads()) {
    const int index = at / kChannels;
    const int i = at % kChannels;
    Floats<kMaxChunk> keys = {};
    float since_start = 1.0f;
    for_each_token(chunk, [&](int token) {
      Factors& factors = chunk.at(token, index);
      since_start *= factors.decay[i];
      keys[token] = factors.k[i];
      factors.q[i] *= since_start;
      factors.k[i] = keys[token] * since_start;
    });
    chunk.whole_decay[index][0][i] = since_start;
    float until_end = 1.0f;
    TIGHTLANE_UNROLL
    for (int token = kMaxChunk - 1; token >= 0; --token) {
      if (token >= chunk.tokens) continue;
      float& folded = chunk.at(token, index).decay[i];
      const float decay = folded;
      folded = keys[token] * until_end;
      until_end *= decay;
    }
  }
}

// The part of a chunk that does not depend on the state.
template <class Act>
TIGHTLANE_DEVICE void prepare_chunk(const Params<Act>& params, const Chunk& chunk,
                                    const Place& place) {
  const StepInputs<Act>& in = params.step.inputs;
  const int key_size = params.step.key_size;
  share_tokens(chunk, params.token_lanes, key_size, [&](const RowTile& group, int at, bool stores) {
    const int64_t token = chunk.first_token + at;
    if (stores) chunk.betas[at] = load_beta(in, token, place.head);
    prepare_factors(&chunk.at(at, 0), group, in, place, token);
  });
  __syncthreads();
  share_tokens(chunk, params.token_lanes, key_size, [&](const RowTile& group, int at, bool stores) {
    find_overlaps(chunk, group, at, stores);
  });
  __syncthreads();
  fold_decays(chunk);
  __syncthreads();
}

// Takes the tile's row through a prepared chunk, and calls finish(token, output) for each token.
template <class Finish>
TIGHTLANE_DEVICE void run_chunk(Chunk chunk, RowTile tile, Floats<kMaxChunk> v, Finish finish) {
  Products products = {};
  tile.for_each_patch([&](const RowPatch& patch, int index, int /*count*/) {
    const Floats<kChannels> row = patch[0];
    for_each_token(chunk,
                   [&](int token) { add_products(products, token, chunk.at(token, index), row); });
  });
  const Products sums = wave_sum(Products(products), tile.lanes);

  // Forward substitution. Each lane of the row needs every d, so each solves for them.
  Floats<kMaxChunk> d = {};
  for_each_token(chunk, [&](int token) {
    float recalled = sums[2 * token];
    float output = sums[2 * token + 1];
    TIGHTLANE_UNROLL
    for (int source = 0; source < kMaxChunk; ++source) {
      if (source < token) {
        const Overlap overlap = chunk.overlaps[token][source];
        recalled = gpu::fma(overlap.key, d[source], recalled);
        output = gpu::fma(overlap.query, d[source], output);
      }
    }
    d[token] = chunk.betas[token] * (v[token] - recalled);
    finish(token, gpu::fma(chunk.overlaps[token][token].query, d[token], output));
  });

  tile.for_each_patch([&](RowPatch& patch, int index, int /*count*/) {
    RowPatch row = patch;
    const RowPatch decay = chunk.whole_decay[index];
    TIGHTLANE_UNROLL
    for (int i = 0; i < kChannels; ++i) row[0][i] *= decay[0][i];
    for_each_token(chunk, [&](int token) {
      const Floats<kChannels> key = chunk.at(token, index).decay;
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) row[0][i] = gpu::fma(d[token], key[i], row[0][i]);
    });
    patch = row;
  });
}

// Split:     a block takes a band of state rows of one head of one segment, and walks its tokens a
//            chunk at a time. It prepares each chunk as a whole, and then a few lanes take a row.
// Invariant: chunks start at the request's first token, and their size depends on K alone. The
//            state stays in float32 from its load to its store, and each row has one owner.
// Reason:    a row waits for its lanes once a chunk instead of twice a token, and the triangles
//            are found once for all the rows of the band.
template <class Act>
__global__ void __launch_bounds__(RowTile::kMaxThreads)
    gated_delta_prefill_by_chunk(const Params<Act> params) {
  __shared__ Overlap overlaps[kMaxChunk][kMaxChunk];
  __shared__ float betas[kMaxChunk];
  const StepParams<Act>& step = params.step;
  const auto tile = step.template tile<RowTile>();
  const BlockPosition block = step.position();
  const Place place = step.template place<RowTile>(block.head, block.band);
  const Segment segment = params.batch.segment(step, block.request);
  if (segment.slot < 0) {
    return step.clear_output(tile, place, segment.first_token, segment.end_token);
  }
  if (segment.first_token == segment.end_token) return;

  if (params.has_initial_state != nullptr && params.has_initial_state[block.request] != 0) {
    step.state.load(tile, place, segment.slot);
  } else {
    tile.for_each_patch([](RowPatch& patch, int /*index*/, int /*count*/) { patch = {}; });
  }
  const int patches = RowTile::patches_of(step.key_size);
  auto* factors = reinterpret_cast<Factors*>(dynamic_shared<char>() + params.factors_offset);
  auto* whole_decay = reinterpret_cast<RowPatch*>(factors + int64_t{params.chunk_size} * patches);
  for (int64_t first = segment.first_token; first < segment.end_token; first += params.chunk_size) {
    const int tokens = count_before(segment.end_token, first, params.chunk_size);
    const Chunk chunk = {first, tokens, patches, factors, whole_decay, overlaps, betas};
    Floats<kMaxChunk> v = {};
    if (place.rows > 0) {
      for_each_token(chunk, [&](int token) {
        v[token] = to_float(step.inputs.v.row(first + token, place.head)[place.first_row]);
      });
    }
    prepare_chunk(params, chunk, place);
    run_chunk(chunk, tile, v, [&](int token, float output) {
      if (place.rows == 0 || (token & (tile.lanes - 1)) != tile.lane) return;
      step.out.row(first + token, place.head)[place.first_row] = from_float<Act>(output);
    });
    __syncthreads();
  }
  step.state.store(tile, place, segment.slot);
}

template <class Act>
Status launch_for(const GatedDeltaPrefillArgs& args, Stream stream) {
  Params<Act> params = {.step = StepParams<Act>(args.step),
                        .batch = {args.query_start_loc, args.step},
                        .has_initial_state = data_or_null<const uint8_t>(args.has_initial_state)};
  StepParams<Act>& step = params.step;
  const int patches = RowTile::patches_of(step.key_size);
  params.chunk_size = kMaxChunk;
  while (params.chunk_size * patches > kChunkFactors) params.chunk_size /= 2;
  params.token_lanes =
      width_for(patches, least(kWaveSize, RowTile::kMaxThreads / params.chunk_size));

  LaunchShape head = step.template divide_head<RowTile>();
  head.threads = static_cast<int>(round_up(head.threads, params.token_lanes));
  params.factors_offset = RowTile::shared_bytes(step.key_size, head.threads);
  head.shared_bytes =
      params.factors_offset + patches * (params.chunk_size * sizeof(Factors) + sizeof(RowPatch));
  const LaunchShape shape = step.repeat_head(head, params.batch.segments(step.requests));
  return launch(gated_delta_prefill_by_chunk<Act>, shape, stream, params);
}

}  // namespace

Status gated_delta_prefill(const GatedDeltaPrefillArgs& args, Stream stream) {
  StepValidator check(args.step, kMaxKeySize);
  check.offsets(args.query_start_loc);
  check.tensor("has_initial_state", args.has_initial_state, DType::kBool, {&check.requests});
  if (!check.ok()) return check.status();
  return with_act_type(args.step.q.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
