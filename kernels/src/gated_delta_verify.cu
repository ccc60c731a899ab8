#include "tightlane/kernels/gated_delta_verify.h"

#include "gated_delta_grid.h"
#include "gated_delta_validator.h"

namespace tightlane::kernels {
namespace {

using namespace gated_delta;

constexpr int kMaxNormSize = 1024;
constexpr int kMaxWindow = 16;

template <class Act>
struct Ring {
  Rows<Act, 3> k;
  Rows<Act, 3> v;
  Rows<float, 3> g;
  Rows<float, 3> beta;
};

template <class Act>
struct Norm {
  Rows<const Act, 2> gate;
  const float* weight;
  float epsilon;
  int bands;           // Of one head.
  int window;          // How many tokens' outputs shared memory holds.
  size_t held_offset;  // Where it holds them, in floats.
};

template <class Act>
struct Params {
  StepParams<Act> step;
  PackedBatch batch;
  const int32_t* rows;
  StatePool<2> snapshots;
  Ring<Act> ring;
  Norm<Act> norm;
};

template <class Act>
TIGHTLANE_DEVICE void copy_activated(Act* target, const Act* source, int64_t size, bool silu) {
  constexpr int kSize = kVectorSize<Act>;
  for (int64_t at = int64_t{thread_in_block()} * kSize; at < size;
       at += int64_t{block_threads()} * kSize) {
    const int count = count_before(size, at, kSize);
    const auto given = load<kSize>(source + at, count);
    store(target + at, silu ? from_floats<Act>(activate(given, true)) : given, count);
  }
}

// The entries do not depend on the state, so the head's blocks take the tokens in turn.
template <class Act>
TIGHTLANE_DEVICE void record_ring(const Params<Act>& params, const BlockPosition& block,
                                  const Segment& segment) {
  const StepParams<Act>& step = params.step;
  const StepInputs<Act>& in = step.inputs;
  const Ring<Act>& ring = params.ring;
  const int64_t head = block.head;
  const int64_t key_head = step.heads_per_key_head.divide(head).quotient;
  for (int64_t token = segment.first_token + block.band; token < segment.end_token;
       token += step.head_blocks.value()) {
    const int64_t entry = token - segment.first_token;
    if (step.leads_key_head(head)) {
      copy_activated(ring.k.row(segment.slot, key_head, entry), in.k.row(token, key_head),
                     step.key_size, in.silu);
    }
    copy_activated(ring.v.row(segment.slot, head, entry), in.v.row(token, head), step.value_size,
                   in.silu);
    store_gates(ring.g.row(segment.slot, head, entry), in, token, head, step.key_size);
    if (thread_in_block() == 0) {
      *ring.beta.row(segment.slot, head, entry) = load_beta(in, token, head);
    }
  }
}

// Works in rounds: each tile of the block prepares one token, then all step through those tokens.
// After each step it calls finish(token, the outputs of the tile's rows).
template <class Act, class Tile, class Finish>
TIGHTLANE_DEVICE void run_tokens(const StepParams<Act>& params, Tile& tile, const Place& place,
                                 const Segment& segment, Finish finish) {
  __shared__ float betas[Tile::kMaxThreads];
  const StepInputs<Act>& in = params.inputs;
  const int64_t end_token = segment.end_token;
  const int tiles = block_threads() / tile.lanes;
  const int own_turn = thread_in_block() / tile.lanes;
  const auto factors = [&](int turn) {
    return dynamic_shared<Factors>() + turn * tile.factor_count();
  };
  const auto load_v = [&](int64_t token) {
    return load<Tile::kRows>(in.v.row(token, place.head) + place.first_row,
                             token < end_token ? place.rows : 0);
  };

  params.state.load(tile, place, segment.slot);
  auto next_v = load_v(segment.first_token);  // A token ahead, so that no step waits for memory.
  for (int64_t round = segment.first_token; round < end_token; round += tiles) {
    // A tile past the last token repeats it, because its wave shuffles as a whole.
    const int64_t own_token = least(round + own_turn, end_token - 1);
    prepare_factors(factors(own_turn), tile, in, place, own_token);
    if (tile.lane == 0) betas[own_turn] = load_beta(in, own_token, place.head);
    __syncthreads();
    const int turns = count_before(end_token, round, tiles);
    for (int turn = 0; turn < turns; ++turn) {
      const int64_t token = round + turn;
      const Floats<Tile::kRows> v = activate(next_v, in.silu);
      next_v = load_v(token + 1);
      finish(token, step(tile, factors(turn), v, betas[turn]).output);
    }
    __syncthreads();
  }
}

// Stores the outputs of `count` tokens, which `held` has row after row. A tile takes a token.
template <class Act, class Tile>
TIGHTLANE_DEVICE void store_normalised(const Params<Act>& params, const Tile& tile,
                                       const float* held, int64_t head, int64_t first_token,
                                       int count) {
  const Norm<Act>& norm = params.norm;
  const auto size = static_cast<int>(params.step.value_size);
  for (int round = 0; round < count; round += block_threads() / tile.lanes) {
    const int turn = round + thread_in_block() / tile.lanes;
    const int own_size = turn < count ? size : 0;
    float squares = 0;
    for (int at = tile.lane; at < own_size; at += tile.lanes) {
      const float output = held[turn * size + at];
      squares = gpu::fma(output, output, squares);
    }
    const float mean = gpu::divide(wave_sum(squares, tile.lanes), static_cast<float>(size));
    const float unit = fast_rsqrt(mean + norm.epsilon);
    const int64_t token = first_token + turn;
    for (int at = tile.lane * kChannels; at < own_size; at += tile.lanes * kChannels) {
      const auto gate = to_floats(load<kChannels>(norm.gate.row(token, head) + at, size - at));
      auto result = to_floats(load<kChannels>(norm.weight + at, size - at));
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        if (at + i < size) result[i] *= held[turn * size + at + i] * unit * sigmoid(gate[i]);
      }
      store_floats(params.step.out.row(token, head) + at, result, size - at);
    }
  }
}

// The norm needs a head's every output unrounded, so one block runs the bands one after another
// and holds a window of outputs in shared memory. Drafts seldom outnumber one window; a later
// window runs the tokens before it again, since no band's state is kept.
template <class Act, class Tile, class Snapshot>
TIGHTLANE_DEVICE void run_with_norm(const Params<Act>& params, Tile& tile, int64_t head,
                                    const Segment& segment, Snapshot snapshot) {
  const StepParams<Act>& step = params.step;
  const Norm<Act>& norm = params.norm;
  float* held = dynamic_shared<float>() + norm.held_offset;
  for (int64_t start = segment.first_token; start < segment.end_token; start += norm.window) {
    const int count = count_before(segment.end_token, start, norm.window);
    for (int band = 0; band < norm.bands; ++band) {
      const Place place = step.template place<Tile>(head, band);
      const auto hold = [&](int64_t token, const Floats<Tile::kRows>& output) {
        if (token < start) return;
        snapshot(place, token);
        if (tile.lane != 0) return;
        store_floats(held + (token - start) * step.value_size + place.first_row, output,
                     place.rows);
      };
      run_tokens(step, tile, place, {segment.first_token, start + count, segment.slot}, hold);
    }
    store_normalised(params, tile, held, head, start, count);
    __syncthreads();
  }
}

// Split:     a block takes some tiles, of a few state rows each, of one head of one segment. With
//            the norm it takes the whole head.
// Invariant: each element of `out` has one writer: its request, live or padded, or else a sweep.
//            The state stays in float32 from its load to the request's last token.
// Reason:    state rows do not depend on each other, so tiles share only a token's factors.
//            Without a least number of blocks, nvcc gives the norm's loops 250 registers.
template <class Act, class Tile, bool kNorm>
__global__ void __launch_bounds__(Tile::kMaxThreads, kNorm ? 3 : 5)
    gated_delta_verify_by_tile(const Params<Act> params) {
  const StepParams<Act>& step = params.step;
  Tile tile = step.template tile<Tile>();
  const BlockPosition block = step.position();
  const Segment segment = params.batch.segment(step, block.request);
  if (segment.slot < 0) {
    for (int band = 0; band < (kNorm ? params.norm.bands : 1); ++band) {
      step.clear_output(tile, step.template place<Tile>(block.head, block.band + band),
                        segment.first_token, segment.end_token);
    }
    return;
  }
  if (segment.first_token == segment.end_token) return;
  if (params.ring.beta.data != nullptr) record_ring(params, block, segment);

  const int64_t row = params.rows != nullptr ? params.rows[block.request] : block.request;
  const auto snapshot = [&](const Place& place, int64_t token) {
    if (params.snapshots.data == nullptr) return;
    params.snapshots.store(tile, place, row, token - segment.first_token);
  };
  if constexpr (kNorm) {
    run_with_norm(params, tile, block.head, segment, snapshot);
  } else {
    const Place place = step.template place<Tile>(block.head, block.band);
    run_tokens(step, tile, place, segment, [&](int64_t token, const Floats<Tile::kRows>& output) {
      snapshot(place, token);
      if (tile.lane != 0) return;
      store_floats(step.out.row(token, place.head) + place.first_row, output, place.rows);
    });
  }
}

// Gives the head to one block, and adds room for its outputs.
template <class Act>
void make_room_for_norm(Params<Act>& params, LaunchShape& head) {
  constexpr size_t kBlockBytes = 46 << 10;  // With static arrays, within every GPU's 48 KB.
  const size_t row_bytes = greatest<int64_t>(params.step.value_size, 1) * sizeof(float);
  const size_t room = kBlockBytes - head.shared_bytes;
  params.norm.bands = static_cast<int>(head.blocks);
  params.norm.window = static_cast<int>(least<size_t>(room / row_bytes, kMaxWindow));
  params.norm.held_offset = head.shared_bytes / sizeof(float);
  head.shared_bytes += params.norm.window * row_bytes;
  head.blocks = least<int64_t>(head.blocks, 1);
}

template <class Act, class Tile>
Status launch_tiles(const GatedDeltaVerifyArgs& args, Stream stream) {
  Params<Act> params = {
      .step = StepParams<Act>(args.step, args.activation == Activation::kSilu),
      .batch = {args.query_start_loc, args.step},
      .rows = data_or_null<const int32_t>(args.rows),
      .snapshots = args.snapshots.value_or(Tensor()),
      .ring = {args.ring_k, args.ring_v, args.ring_g, args.ring_beta},
      .norm = {args.norm_gate, data_or_null<const float>(args.norm_weight),
               args.norm_eps.value_or(0.0f)},
  };
  LaunchShape head = params.step.template divide_head<Tile>();
  if (args.norm_eps) make_room_for_norm(params, head);
  const LaunchShape shape =
      params.step.repeat_head(head, params.batch.segments(params.step.requests));
  return launch(args.norm_eps ? gated_delta_verify_by_tile<Act, Tile, true>
                              : gated_delta_verify_by_tile<Act, Tile, false>,
                shape, stream, params);
}

void check_arms(StepValidator& check, const GatedDeltaVerifyArgs& args) {
  Axis snapshot_rows{"R"}, positions{"Tmax"};
  check.tensor("rows", args.rows, DType::kInt32, {&check.requests});
  check.tensor("snapshots", args.snapshots, {args.step.state.dtype, "state"},
               {&snapshot_rows, &positions, &check.heads, &check.value, &check.key});
  check.tensor("ring_k", args.ring_k, check.act,
               {&check.pool, &check.key_heads, &check.ring, &check.key});
  check.tensor("ring_v", args.ring_v, check.act,
               {&check.pool, &check.heads, &check.ring, &check.value});
  check.ring_of_gates(args.ring_g);
  check.tensor("ring_beta", args.ring_beta, DType::kFloat32,
               {&check.pool, &check.heads, &check.ring});
  check.all_or_none("ring_k, ring_v, ring_g and ring_beta",
                    {args.ring_k.has_value(), args.ring_v.has_value(), args.ring_g.has_value(),
                     args.ring_beta.has_value()});
  check.require(!args.snapshots || !args.ring_k,
                "snapshots and the rings are both given; expected at most one arm");
}

void check_norm(StepValidator& check, const GatedDeltaVerifyArgs& args) {
  check.tensor("norm_gate", args.norm_gate, check.act, {&check.tokens, &check.heads, &check.value});
  check.tensor("norm_weight", args.norm_weight, DType::kFloat32, {&check.value});
  check.all_or_none(
      "norm_gate, norm_weight and norm_eps",
      {args.norm_gate.has_value(), args.norm_weight.has_value(), args.norm_eps.has_value()});
  if (!args.norm_eps) return;
  check.require(*args.norm_eps > 0, "norm_eps is %g; expected a value above 0", *args.norm_eps);
  check.at_most(check.value, kMaxNormSize);
}

}  // namespace

Status gated_delta_verify(const GatedDeltaVerifyArgs& args, Stream stream) {
  StepValidator check(args.step, SharedTile::kMaxKeySize);
  check.offsets(args.query_start_loc);
  check.require(args.activation == Activation::kNone || args.activation == Activation::kSilu,
                "activation is unknown; expected none or silu");
  check_arms(check, args);
  check_norm(check, args);
  if (!check.ok()) return check.status();
  return with_act_and_tile(args.step, [&](auto act, auto tile) {
    return launch_tiles<decltype(act), decltype(tile)>(args, stream);
  });
}

}  // namespace tightlane::kernels
