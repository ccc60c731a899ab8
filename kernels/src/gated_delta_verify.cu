#include "tightlane/kernels/gated_delta_verify.h"

#include "gated_delta_step.h"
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
  int64_t heads;
  int64_t heads_per_key_head;
  int64_t value_size;
  int key_size;
  int lanes;            // Of one tile.
  int64_t head_blocks;  // Of one request's head.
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

// Split:     a group of lanes takes one tile: a few state rows of one head of one request. After
//            the requests come sweeps, each over kTokensPerSweep tokens, which clear those of
//            their tokens that lie past the last request.
// Invariant: each element of `out` has one writer: its request, live or padded, or else a sweep.
//            The state stays in float32 from its one load to the request's last token.
// Reason:    state rows do not depend on each other, so tiles need no barrier. Collapsed padding
//            gives padded requests no tokens, so they cannot be the ones to clear the tail.
template <class Act, class Tile>
__global__ void __launch_bounds__(Tile::kMaxThreads)
    gated_delta_verify_by_tile(const Params<Act> params) {
  Tile tile = {thread_in_block() % params.lanes, params.lanes, params.key_size};
  const int64_t request = block_in_grid() / params.head_blocks / params.heads;
  const int64_t head = block_in_grid() / params.head_blocks % params.heads;
  const int64_t thread_in_head =
      block_in_grid() % params.head_blocks * block_threads() + thread_in_block();
  const int64_t first_row = thread_in_head / params.lanes * Tile::kRows;
  const Place place = {head, head / params.heads_per_key_head, first_row,
                       count_before(params.value_size, first_row, Tile::kRows)};
  if (place.rows == 0) return;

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
  for (int64_t token = first_token; token < end_token; ++token) {
    const Floats<Tile::kRows> output = step(tile, params.inputs, place, token);
    if (params.snapshots != nullptr) {
      store_snapshot(params, tile, place, snapshot_row, token - first_token);
    }
    if (tile.lane == 0) store_floats(params.out.row(token, head) + first_row, output, place.rows);
  }
}

template <class Act, class Tile>
Status launch_tiles(Params<Act> params, Stream stream) {
  params.lanes = Tile::lanes_for(params.key_size);
  const int64_t tiles = ceil_div(params.value_size, Tile::kRows);
  LaunchShape shape = thread_per_item(tiles * params.lanes, Tile::kMaxThreads);
  params.head_blocks = shape.blocks;
  shape.blocks *= (params.requests + ceil_div(params.tokens, kTokensPerSweep)) * params.heads;
  shape.shared_bytes = Tile::shared_bytes(params.key_size);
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
