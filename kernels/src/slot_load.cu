#include "tightlane/kernels/slot_load.h"

#include <bitset>

#include "copy_entries.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace copy_entries;

constexpr int kLoadsPerLaunch = 32;

// Live requests, as kernel parameters: no thread crosses the bus for an index, and the caller may
// reuse its lists at once.
struct Loads {
  int count = 0;
  int32_t rows[kLoadsPerLaunch] = {};
  int32_t slots[kLoadsPerLaunch] = {};
};

// An entry for each layer and load.
struct Checkpoints {
  Loads loads;
  Divisor load_count;
  Strides<2> host;
  Strides<2> pool;

  TIGHTLANE_DEVICE Move operator()(int64_t entry) const {
    const auto [layer, load] = load_count.divide(entry);
    return {true, host.offset(layer, loads.rows[load]), pool.offset(layer, loads.slots[load])};
  }
};

struct CursorParams {
  Loads loads;
  int32_t* write_pos;
};

// Split:     a thread a load.
// Invariant: a loaded slot's ring is empty.
// Reason:    a checkpoint is a flushed state, and the ring still holds the last owner's steps.
__global__ void reset_cursors(const CursorParams params) {
  params.write_pos[params.loads.slots[thread_in_block()]] = 0;
}

Status copy_pool(const Tensor& host, const Tensor& pool, const Loads& loads, Stream stream) {
  const Checkpoints route = {loads, loads.count, Strides<2>(host), Strides<2>(pool)};
  return copy(host, pool, pool.rank - 2, pool.shape[0] * loads.count, route, stream);
}

Status enqueue(const SlotLoadArgs& args, const Loads& loads, Stream stream) {
  Status status = copy_pool(args.host_state, args.state, loads, stream);
  if (status.ok() && args.host_conv_state && args.conv_state) {
    status = copy_pool(*args.host_conv_state, *args.conv_state, loads, stream);
  }
  if (status.ok() && args.write_pos) {
    status = launch(reset_cursors, thread_per_item(loads.count, kLoadsPerLaunch), stream,
                    {loads, args.write_pos->as<int32_t>()});
  }
  return status;
}

Status enqueue_all(const SlotLoadArgs& args, Stream stream) {
  const auto* slots = args.slots.as<const int32_t>();
  Loads loads;
  for (int64_t request = 0; request < args.slots.shape[0]; ++request) {
    if (slots[request] < 0) continue;
    if (loads.count == kLoadsPerLaunch) {
      if (const Status status = enqueue(args, loads, stream); !status.ok()) return status;
      loads.count = 0;
    }
    loads.rows[loads.count] = args.rows.as<const int32_t>()[request];
    loads.slots[loads.count++] = slots[request];
  }
  return enqueue(args, loads, stream);
}

// A pass for each window of the pool that is in use, so as not to allocate.
void check_distinct(Validator& check, const int32_t* slots, int64_t count) {
  constexpr int64_t kWindow = 1 << 15;
  for (int64_t first = 0; first <= INT32_MAX && check.ok();) {
    std::bitset<kWindow> taken;
    int64_t next = INT64_MAX;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = slots[i] - first;
      if (place >= kWindow) next = least<int64_t>(next, slots[i]);
      if (place < 0 || place >= kWindow) continue;
      check.require(!taken[place], "slots[%ld] is %d, as an earlier entry is", i, slots[i]);
      taken[place] = true;
    }
    first = next;
  }
}

void check_requests(Validator& check, const SlotLoadArgs& args) {
  const auto* slots = args.slots.as<const int32_t>();
  const auto* rows = args.rows.as<const int32_t>();
  for (int64_t i = 0; i < args.slots.shape[0] && check.ok(); ++i) {
    if (slots[i] < 0) continue;
    check.require(slots[i] < args.state.shape[1], "slots[%ld] is %d, but state has %ld slots", i,
                  slots[i], args.state.shape[1]);
    check.require(rows[i] >= 0 && rows[i] < args.host_state.shape[1],
                  "rows[%ld] is %d, but host_state has %ld rows", i, rows[i],
                  args.host_state.shape[1]);
  }
  check_distinct(check, slots, args.slots.shape[0]);
}

Status validate(const SlotLoadArgs& args) {
  Validator check;
  Axis layers{"Y"}, rows{"R"}, slots{"S"}, requests{"B"};
  Axis heads{"HV"}, values{"V"}, keys{"K"}, channels{"D"}, history{"W-1"};
  check.tensor("state", args.state, DTypes(DType::kFloat32) | DType::kBFloat16,
               {&layers, &slots, &heads, &values, &keys});
  check.tensor("host_state", args.host_state, DTypes(args.state.dtype, "state"),
               {&layers, &rows, &heads, &values, &keys});
  check.require(args.conv_state.has_value() == args.host_conv_state.has_value(),
                "conv_state and host_conv_state must be given together");
  if (args.conv_state) {
    check.tensor("conv_state", args.conv_state, kActTypes, {&layers, &slots, &channels, &history});
    check.tensor("host_conv_state", args.host_conv_state,
                 DTypes(args.conv_state->dtype, "conv_state"),
                 {&layers, &rows, &channels, &history});
  }
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.tensor("rows", args.rows, DType::kInt32, {&requests});
  check.tensor("write_pos", args.write_pos, DType::kInt32, {&slots});
  check.require(args.copy_stream != nullptr, "copy_stream is null");
  check_requests(check, args);
  return check.status();
}

}  // namespace

Status slot_load(const SlotLoadArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok() || args.slots.shape[0] == 0) return status;
  SideStream& side = *args.copy_stream;
  if (const Status status = side.fork_from(stream); !status.ok()) return status;
  const Status enqueued = enqueue_all(args, side.stream());
  // Even after a failure, since some copies may be under way.
  const Status joined = side.join_into(stream);
  return enqueued.ok() ? joined : enqueued;
}

}  // namespace tightlane::kernels
