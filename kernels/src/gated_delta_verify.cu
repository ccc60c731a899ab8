#include "tightlane/kernels/gated_delta_verify.h"

#include "gated_delta_step.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gated_delta;

constexpr int kTokensPerSweep = 64;

template <class Act>
struct Params {
  StepInputs<Act> inputs;
  const int32_t* query_start_loc;
  const int32_t* slots;
  const int32_t* rows;
  const void* state;
  Strides<3> state_strides;
  void* snapshots;
  Strides<4> snapshot_strides;
  bool state_is_float;
  Rows<Act, 2> out;
  int64_t requests;
  int64_t tokens;
  Divisor heads;
  Divisor heads_per_key_head;
  int64_t value_size;
  int key_size;
  int lanes;            // Of one tile.
  Divisor head_blocks;  // Of one request's head.
};

template <class Act, class Tile>
TIGHTLANE_DEVICE void clear_output(const Params<Act>& params, const Tile& tile, const Place& place,
                                   int64_t first_token, int64_t end_token) {
  for (int64_t token = first_token + tile.lane; token < end_token; token += tile.lanes) {
    store(params.out.row(token, place.head) + place.first_row, Vector<Act, Tile::kRows>{},
          place.rows);
  }
}

template <class Act, class Tile>
TIGHTLANE_DEVICE void load_committed_state(Tile& tile, const Params<Act>& params,
                                           const Place& place, int64_t slot) {
  const int64_t offset = params.state_strides.offset(slot, place.head, place.first_row);
  const int64_t stride = params.state_strides.by_axis[2];
  if (params.state_is_float) {
    load_state(tile, static_cast<const float*>(params.state) + offset, stride, place.rows);
  } else {
    load_state(tile, static_cast<const BFloat16*>(params.state) + offset, stride, place.rows);
  }
}

template <class Act, class Tile>
TIGHTLANE_DEVICE void store_snapshot(const Params<Act>& params, Tile& tile, const Place& place,
                                     int64_t row, int64_t position) {
  const int64_t offset = params.snapshot_strides.offset(row, position, place.head, place.first_row);
  const int64_t stride = params.snapshot_strides.by_axis[3];
  if (params.state_is_float) {
    store_state(static_cast<float*>(params.snapshots) + offset, stride, place.rows, tile);
  } else {
    store_state(static_cast<BFloat16*>(params.snapshots) + offset, stride, place.rows, tile);
  }
}

// Works in rounds: each tile of the block prepares one token, then all step through those tokens.
template <class Act, class Tile>
TIGHTLANE_DEVICE void run_tokens(const Params<Act>& params, Tile& tile, const Place& place,
                                 int64_t first_token, int64_t end_token, int64_t snapshot_row) {
  __shared__ float betas[Tile::kMaxThreads];
  const StepInputs<Act>& in = params.inputs;
  const int tiles = block_threads() / tile.lanes;
  const int own_turn = thread_in_block() / tile.lanes;
  const auto factors = [&](int turn) {
    return dynamic_shared<Factors>() + turn * tile.factor_count();
  };
  const auto load_v = [&](int64_t token) {
    return load<Tile::kRows>(in.v.row(token, place.head) + place.first_row,
                             token < end_token ? place.rows : 0);
  };

  auto next_v = load_v(first_token);  // A token ahead, so that no step waits for memory.
  for (int64_t round = first_token; round < end_token; round += tiles) {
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
      const Floats<Tile::kRows> output = step(tile, factors(turn), v, betas[turn]);
      if (params.snapshots != nullptr)
        store_snapshot(params, tile, place, snapshot_row, token - first_token);
      if (tile.lane == 0)
        store_floats(params.out.row(token, place.head) + place.first_row, output, place.rows);
    }
    __syncthreads();
  }
}

// Split:     a block takes some tiles, of a few state rows each, of one head of one request. After
//            the requests come sweeps, each over kTokensPerSweep tokens, which clear those of
//            their tokens that lie past the last request.
// Invariant: each element of `out` has one writer: its request, live or padded, or else a sweep.
//            The state stays in float32 from its one load to the request's last token.
// Reason:    state rows do not depend on each other, so tiles share only a token's factors.
//            Collapsed padding gives padded requests no tokens, so they cannot clear the tail.
template <class Act, class Tile>
__global__ void __launch_bounds__(Tile::kMaxThreads)
    gated_delta_verify_by_tile(const Params<Act> params) {
  Tile tile = {thread_in_block() % params.lanes, params.lanes, params.key_size};
  const auto [request_head, block_in_head] = params.head_blocks.divide(block_in_grid());
  const auto [request, head] = params.heads.divide(request_head);
  const int64_t first_row =
      (block_in_head * (block_threads() / tile.lanes) + thread_in_block() / tile.lanes) *
      Tile::kRows;
  const Place place = {head, params.heads_per_key_head.divide(head).quotient, first_row,
                       count_before(params.value_size, first_row, Tile::kRows)};

  if (request >= params.requests) {
    const int64_t sweep_start = (request - params.requests) * kTokensPerSweep;
    const int64_t tail_start = params.query_start_loc[params.requests];
    clear_output(params, tile, place, greatest(sweep_start, tail_start),
                 least(sweep_start + kTokensPerSweep, params.tokens));
    return;
  }
  const int64_t first_token = params.query_start_loc[request];
  const int64_t end_token = params.query_start_loc[request + 1];
  const int64_t slot = params.slots[request];
  if (slot < 0) {
    clear_output(params, tile, place, first_token, end_token);
    return;
  }
  if (first_token == end_token) return;

  const int64_t snapshot_row = params.rows != nullptr ? params.rows[request] : request;
  load_committed_state(tile, params, place, slot);
  run_tokens(params, tile, place, first_token, end_token, snapshot_row);
}

template <class Act, class Tile>
Status launch_tiles(Params<Act> params, Stream stream) {
  params.lanes = Tile::lanes_for(params.key_size);
  const int64_t tiles = ceil_div(params.value_size, Tile::kRows);
  LaunchShape shape = thread_per_item(tiles * params.lanes, Tile::kMaxThreads);
  params.head_blocks = shape.blocks;
  shape.blocks *=
      (params.requests + ceil_div(params.tokens, kTokensPerSweep)) * params.heads.value();
  shape.shared_bytes = Tile::shared_bytes(params.key_size, shape.threads);
  return launch(gated_delta_verify_by_tile<Act, Tile>, shape, stream, params);
}

template <class Act>
Status launch_for(const GatedDeltaVerifyArgs& args, Stream stream) {
  const Tensor snapshots = args.snapshots.value_or(Tensor());
  const Params<Act> params = {
      .inputs = {.q = args.q,
                 .k = args.k,
                 .v = args.v,
                 .g = args.g,
                 .beta = args.beta,
                 .a_log = data_or_null<const float>(args.a_log),
                 .dt_bias = args.dt_bias,
                 .lower_bound = args.lower_bound.value_or(0.0f),
                 .scale = args.scale,
                 .gate_per_channel = args.g.rank == 3,
                 .l2norm = args.qk_l2norm,
                 .silu = args.activation == Activation::kSilu},
      .query_start_loc = args.query_start_loc.as<const int32_t>(),
      .slots = args.slots.as<const int32_t>(),
      .rows = data_or_null<const int32_t>(args.rows),
      .state = args.state.data,
      .state_strides = Strides<3>(args.state),
      .snapshots = snapshots.data,
      .snapshot_strides = Strides<4>(snapshots),
      .state_is_float = args.state.dtype == DType::kFloat32,
      .out = args.out,
      .requests = args.slots.shape[0],
      .tokens = args.v.shape[0],
      .heads = args.v.shape[1],
      .heads_per_key_head = args.v.shape[1] / args.q.shape[1],
      .value_size = args.v.shape[2],
      .key_size = static_cast<int>(args.q.shape[2]),
  };
  if (params.key_size <= RegisterTile::kMaxKeySize) {
    return launch_tiles<Act, RegisterTile>(params, stream);
  }
  return launch_tiles<Act, SharedTile>(params, stream);
}

void check_scalars(Validator& check, const GatedDeltaVerifyArgs& args) {
  check.require(args.scale > 0, "scale is %g; expected a value above 0", args.scale);
  if (args.lower_bound) {
    check.require(*args.lower_bound < 0, "lower_bound is %g; expected a value below 0",
                  *args.lower_bound);
  }
  check.require(args.a_log || !args.lower_bound, "lower_bound is given without A_log");
  check.require(args.a_log || !args.dt_bias, "dt_bias is given without A_log");
  check.require(args.activation == Activation::kNone || args.activation == Activation::kSilu,
                "activation is unknown; expected none or silu");
}

Status validate(const GatedDeltaVerifyArgs& args) {
  Validator check;
  Axis tokens{"N"}, key_heads{"H"}, heads{"HV"}, key{"K"}, value{"V"}, requests{"B"};
  Axis pool{"S"}, snapshot_rows{"R"}, positions{"Tmax"};
  const DTypes act(args.q.dtype, "q");
  const DTypes act_or_float = act | DType::kFloat32;
  check.tensor("q", args.q, kActTypes, {&tokens, &key_heads, &key});
  check.tensor("k", args.k, act, {&tokens, &key_heads, &key});
  check.tensor("v", args.v, act, {&tokens, &heads, &value});
  if (args.g.rank >= 3) {
    check.tensor("g", args.g, act_or_float, {&tokens, &heads, &key});
    check.tensor("dt_bias", args.dt_bias, act_or_float, {&heads, &key});
  } else {
    check.tensor("g", args.g, act_or_float, {&tokens, &heads});
    check.tensor("dt_bias", args.dt_bias, act_or_float, {&heads});
  }
  check.tensor("beta", args.beta, act_or_float, {&tokens, &heads});
  check.tensor("A_log", args.a_log, DType::kFloat32, {&heads});
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  Axis bounds{"B+1", requests.size + 1, "slots"};
  check.tensor("query_start_loc", args.query_start_loc, DType::kInt32, {&bounds});
  check.tensor("rows", args.rows, DType::kInt32, {&requests});
  check.tensor("state", args.state, DTypes(DType::kFloat32) | DType::kBFloat16,
               {&pool, &heads, &value, &key});
  check.tensor("snapshots", args.snapshots, {args.state.dtype, "state"},
               {&snapshot_rows, &positions, &heads, &value, &key});
  check.tensor("out", args.out, act, {&tokens, &heads, &value});
  check_scalars(check, args);
  check.at_least_one(key_heads);
  check.at_most(key, SharedTile::kMaxKeySize);
  if (!check.ok()) return check.status();
  check.require(heads.size % key_heads.size == 0,
                "v has HV = %ld heads, not a multiple of the H = %ld of q and k", heads.size,
                key_heads.size);
  return check.status();
}

}  // namespace

Status gated_delta_verify(const GatedDeltaVerifyArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.q.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
