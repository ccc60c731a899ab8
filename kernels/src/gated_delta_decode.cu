#include "tightlane/kernels/gated_delta_decode.h"

#include "gated_delta_grid.h"
#include "gated_delta_validator.h"

namespace tightlane::kernels {
namespace {

using namespace gated_delta;

constexpr int kCursorThreads = 128;

// A ring's entries, in Act or in float32.
template <class Act>
struct Entries {
  void* data;
  Strides<3> strides;
  bool is_float;

  explicit Entries(const Tensor& tensor)
      : data(tensor.data), strides(tensor), is_float(tensor.dtype == DType::kFloat32) {}

  template <int kSize>
  TIGHTLANE_DEVICE Floats<kSize> read(int64_t offset, int count) const {
    if (is_float) return to_floats(load<kSize>(static_cast<const float*>(data) + offset, count));
    return to_floats(load<kSize>(static_cast<const Act*>(data) + offset, count));
  }

  template <int kSize>
  TIGHTLANE_DEVICE void write(int64_t offset, const Floats<kSize>& values, int count) const {
    if (is_float) return store_floats(static_cast<float*>(data) + offset, values, count);
    store_floats(static_cast<Act*>(data) + offset, values, count);
  }
};

struct Cursors {
  int32_t* write_pos;  // Null if there is no ring.
  const int32_t* force_flush;
  const int32_t* slots;
  int64_t requests;
  int64_t ring_size;

  TIGHTLANE_DEVICE bool flushes(int64_t request, int pending) const {
    return pending == ring_size - 1 || (force_flush != nullptr && force_flush[request] != 0);
  }
};

template <class Act>
struct Params {
  StepParams<Act> step;
  Entries<Act> ring_d;
  Entries<Act> ring_k;
  Rows<float, 3> ring_g;
  Cursors cursors;
};

//     M <- M diag(exp(gate)) + d k^T
template <class Act, class Tile>
TIGHTLANE_DEVICE void replay_entry(const Params<Act>& params, Tile& tile, const Place& place,
                                   int64_t slot, int entry) {
  const bool per_channel = params.step.inputs.gate_per_channel;
  const auto d = params.ring_d.template read<Tile::kRows>(
      params.ring_d.strides.offset(slot, place.head, entry) + place.first_row, place.rows);
  const int64_t k_offset = params.ring_k.strides.offset(slot, place.key_head, entry);
  const float* gates = params.ring_g.row(slot, place.head, entry);
  tile.for_each_patch([&](Patch<Tile::kRows>& patch, int index, int count) {
    const int channel = index * kChannels;
    const auto k = params.ring_k.template read<kChannels>(k_offset + channel, count);
    const Floats<kChannels> decay =
        decay_of(per_channel ? to_floats(load<kChannels>(gates + channel, count))
                             : Floats<kChannels>{*gates},
                 per_channel);
    TIGHTLANE_UNROLL
    for (int row = 0; row < Tile::kRows; ++row) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        patch[row][i] = gpu::fma(d[row], k[i], patch[row][i] * decay[i]);
      }
    }
  });
}

template <class Act, class Tile>
TIGHTLANE_DEVICE void append_entry(const Params<Act>& params, Tile& tile, const Place& place,
                                   const BlockPosition& block, int64_t slot, int entry,
                                   const Factors* factors, const Floats<Tile::kRows>& d) {
  if (tile.lane == 0) {
    params.ring_d.write(params.ring_d.strides.offset(slot, place.head, entry) + place.first_row, d,
                        place.rows);
  }
  if (block.band != 0) return;
  store_gates(params.ring_g.row(slot, place.head, entry), params.step.inputs, block.request,
              place.head, tile.key_size);
  if (place.first_row != 0 || !params.step.leads_key_head(place.head)) return;
  const int64_t k_offset = params.ring_k.strides.offset(slot, place.key_head, entry);
  tile.for_each_patch([&](auto& /*patch*/, int index, int count) {
    params.ring_k.write(k_offset + int64_t{index} * kChannels, factors[index].k, count);
  });
}

// Split:     a block takes some tiles, of a few state rows each, of one head of one request.
// Invariant: no block writes a cursor, or a ring entry below it. A lane reads only the factors
//            that it wrote.
// Reason:    every block of a request must see the old cursor, and blocks cannot wait for each
//            other, so a second launch advances it. With one token there is no round to share, so
//            each tile prepares its own factors while its state is on the way.
template <class Act, class Tile>
__global__ void __launch_bounds__(Tile::kMaxThreads)
    gated_delta_decode_by_tile(const Params<Act> params) {
  const StepParams<Act>& common = params.step;
  const StepInputs<Act>& in = common.inputs;
  Tile tile = common.template tile<Tile>();
  const BlockPosition block = common.position();
  const Place place = common.template place<Tile>(block.head, block.band);
  const int64_t token = block.request;
  const int64_t slot = common.slots[block.request];
  if (slot < 0) return common.clear_output(tile, place, token, token + 1);

  common.state.load(tile, place, slot);
  const auto v = load<Tile::kRows>(in.v.row(token, place.head) + place.first_row, place.rows);
  const bool has_ring = params.cursors.write_pos != nullptr;
  const int pending = has_ring ? params.cursors.write_pos[slot] : 0;
  Factors* factors =
      dynamic_shared<Factors>() + thread_in_block() / tile.lanes * tile.factor_count();
  prepare_factors(factors, tile, in, place, token);
  for (int entry = 0; entry < pending; ++entry) replay_entry(params, tile, place, slot, entry);

  const auto result = step(tile, factors, to_floats(v), load_beta(in, token, place.head));
  if (tile.lane == 0) {
    store_floats(common.out.row(token, place.head) + place.first_row, result.output, place.rows);
  }
  if (!has_ring || params.cursors.flushes(block.request, pending)) {
    common.state.store(tile, place, slot);
  } else {
    append_entry(params, tile, place, block, slot, pending, factors, result.correction);
  }
}

__global__ void __launch_bounds__(kCursorThreads) gated_delta_advance(const Cursors cursors) {
  const int64_t request = thread_in_grid();
  if (request >= cursors.requests || cursors.slots[request] < 0) return;
  int32_t& cursor = cursors.write_pos[cursors.slots[request]];
  cursor = cursors.flushes(request, cursor) ? 0 : cursor + 1;
}

template <class Act, class Tile>
Status launch_tiles(const GatedDeltaDecodeArgs& args, const Cursors& cursors, Stream stream) {
  Params<Act> params = {.step = StepParams<Act>(args.step),
                        .ring_d = Entries<Act>(args.ring_d.value_or(Tensor())),
                        .ring_k = Entries<Act>(args.ring_k.value_or(Tensor())),
                        .ring_g = args.ring_g,
                        .cursors = cursors};
  const LaunchShape shape =
      params.step.repeat_head(params.step.template divide_head<Tile>(), cursors.requests);
  return launch(gated_delta_decode_by_tile<Act, Tile>, shape, stream, params);
}

void check_ring(StepValidator& check, const GatedDeltaDecodeArgs& args) {
  check.tensor("ring_d", args.ring_d, check.act_or_float,
               {&check.pool, &check.heads, &check.ring, &check.value});
  check.tensor("ring_k", args.ring_k, check.act_or_float,
               {&check.pool, &check.key_heads, &check.ring, &check.key});
  check.ring_of_gates(args.ring_g);
  check.tensor("write_pos", args.write_pos, DType::kInt32, {&check.pool});
  check.tensor("force_flush", args.force_flush, DType::kInt32, {&check.requests});
  check.all_or_none("ring_d, ring_k, ring_g and write_pos",
                    {args.ring_d.has_value(), args.ring_k.has_value(), args.ring_g.has_value(),
                     args.write_pos.has_value()});
  check.require(args.write_pos || !args.force_flush, "force_flush is given without the rings");
  if (args.ring_d) check.at_least_one(check.ring);
}

}  // namespace

Status gated_delta_decode(const GatedDeltaDecodeArgs& args, Stream stream) {
  StepValidator check(args.step, SharedTile::kMaxKeySize);
  check.require(check.tokens.size == check.requests.size,
                "q has %ld rows; expected one for each of the B = %ld of slots", check.tokens.size,
                check.requests.size);
  check_ring(check, args);
  if (!check.ok()) return check.status();

  const Cursors cursors = {.write_pos = data_or_null<int32_t>(args.write_pos),
                           .force_flush = data_or_null<const int32_t>(args.force_flush),
                           .slots = args.step.slots.as<const int32_t>(),
                           .requests = check.requests.size,
                           .ring_size = check.ring.size};
  const Status status = with_act_and_tile(args.step, [&](auto act, auto tile) {
    return launch_tiles<decltype(act), decltype(tile)>(args, cursors, stream);
  });
  if (!status.ok() || !args.write_pos) return status;
  return launch(gated_delta_advance, thread_per_item(cursors.requests, kCursorThreads), stream,
                cursors);
}

}  // namespace tightlane::kernels
