// How the gated delta kernels divide a batch: a block takes a band of the state rows of one head
// of one request, and the band is divided into tiles.
#pragma once

#include "gated_delta_step.h"
#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/kernels/gated_delta.h"

namespace tightlane::kernels::gated_delta {

struct BlockPosition {
  int64_t request;
  int64_t head;
  int64_t band;
};

template <class Act>
struct StepParams {
  StepInputs<Act> inputs;
  const int32_t* slots;
  StatePool<1> state;
  Rows<Act, 2> out;
  int64_t requests;
  Divisor heads;
  Divisor heads_per_key_head;
  int64_t value_size;
  int key_size;
  int lanes = 0;        // Of one tile.
  Divisor head_blocks;  // Of one request's head.

  explicit StepParams(const GatedDeltaStepArgs& args, bool silu = false)
      : inputs{.q = args.q,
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
               .silu = silu},
        slots(args.slots.as<const int32_t>()),
        state(args.state),
        out(args.out),
        requests(args.slots.shape[0]),
        heads(args.v.shape[1]),
        heads_per_key_head(args.v.shape[1] / args.q.shape[1]),
        value_size(args.v.shape[2]),
        key_size(static_cast<int>(args.q.shape[2])) {}

  // Sets `lanes`, and gives the blocks that one head needs.
  template <class Tile>
  LaunchShape divide_head() {
    lanes = Tile::lanes_for(key_size);
    LaunchShape shape =
        thread_per_item(ceil_div(value_size, Tile::kRows) * lanes, Tile::kMaxThreads);
    shape.shared_bytes = Tile::shared_bytes(key_size, shape.threads);
    return shape;
  }

  // Sets `head_blocks`, and gives the grid for `count` requests.
  LaunchShape repeat_head(LaunchShape shape, int64_t count) {
    head_blocks = shape.blocks;
    shape.blocks *= count * heads.value();
    return shape;
  }

  TIGHTLANE_DEVICE BlockPosition position() const {
    const auto [request_head, band] = head_blocks.divide(block_in_grid());
    const auto [request, head] = heads.divide(request_head);
    return {request, head, band};
  }

  template <class Tile>
  TIGHTLANE_DEVICE Tile tile() const {
    return {thread_in_block() % lanes, lanes, key_size};
  }

  template <class Tile>
  TIGHTLANE_DEVICE Place place(int64_t head, int64_t band) const {
    const int64_t first_row =
        (band * (block_threads() / lanes) + thread_in_block() / lanes) * Tile::kRows;
    return {head, heads_per_key_head.divide(head).quotient, first_row,
            count_before(value_size, first_row, Tile::kRows)};
  }

  // What the heads of a key head share has this one as its writer.
  TIGHTLANE_DEVICE bool leads_key_head(int64_t head) const {
    return heads_per_key_head.divide(head).remainder == 0;
  }

  template <class Tile>
  TIGHTLANE_DEVICE void clear_output(const Tile& tile, const Place& place, int64_t first_token,
                                     int64_t end_token) const {
    for (int64_t token = first_token + tile.lane; token < end_token; token += tile.lanes) {
      // A vector has at least two elements.
      store(out.row(token, place.head) + place.first_row, Vector<Act, greatest(Tile::kRows, 2)>{},
            place.rows);
    }
  }
};

// Token rows, and the slot to run them from. With a negative slot they are to be cleared.
struct Segment {
  int64_t first_token;
  int64_t end_token;
  int64_t slot;
};

// Requests of any length. After them come sweeps, each over kTokensPerSweep tokens, which clear
// those of their tokens that lie past the last request: collapsed padding gives padded requests no
// tokens, so they cannot clear the tail.
struct PackedBatch {
  static constexpr int kTokensPerSweep = 64;

  const int32_t* query_start_loc;
  int64_t tokens;

  PackedBatch(const Tensor& starts, const GatedDeltaStepArgs& args)
      : query_start_loc(starts.as<const int32_t>()), tokens(args.v.shape[0]) {}

  int64_t segments(int64_t requests) const {
    return tokens == 0 ? 0 : requests + ceil_div(tokens, kTokensPerSweep);
  }

  template <class Act>
  TIGHTLANE_DEVICE Segment segment(const StepParams<Act>& step, int64_t index) const {
    if (index < step.requests) {
      return {query_start_loc[index], query_start_loc[index + 1], step.slots[index]};
    }
    const int64_t sweep_start = (index - step.requests) * kTokensPerSweep;
    return {greatest<int64_t>(sweep_start, query_start_loc[step.requests]),
            least(sweep_start + kTokensPerSweep, tokens), -1};
  }
};

// Calls `function` with a value of the activation type and a tile that holds rows of K channels.
template <class Function>
Status with_act_and_tile(const GatedDeltaStepArgs& args, Function function) {
  return with_act_type(args.q.dtype, [&](auto act) {
    if (args.q.shape[2] <= RegisterTile::kMaxKeySize) return function(act, RegisterTile());
    return function(act, SharedTile());
  });
}

}  // namespace tightlane::kernels::gated_delta
