#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(For each live request i and layer l:

    state[l, slots[i]]      = host_state[l, rows[i]]             (a copy)
    conv_state[l, slots[i]] = host_conv_state[l, rows[i]]        (a copy)
    write_pos[slots[i]]     = 0

A checkpoint is a flushed state with no ring. Resetting the cursor makes the entries that the slot's
last owner left in its ring dead, so they need no clearing. Two requests may load the same row.

The copies may run on a stream of their own. They start after the earlier work on the caller's
stream, and they and the reset end before its later work reads the slots.

A request owns its slot in every layer; the old state, window and cursor are dead. Other slots and
their cursors are unchanged.

A live request's slot or row out of range is rejected, as are a repeated slot and one of the two
convolution arguments without the other.)";

Schema schema() {
  const TypeSet state_types = kF32 | DType::kBFloat16;
  return {
      .name = "slot_load",
      .summary = "Restores checkpoints from host memory into slots that other requests have used.",
      .definition = kDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"S", "slot", AxisRole::kSlot},
               {"R", "checkpoint", AxisRole::kPool},
               {"Y", "layer"},
               {"HV", "value head"},
               {"V", "value channel"},
               {"K", "key channel"},
               {"D", "channel"},
               {"H", "history column"}},
      .parameters = {in("host_state", state_types, {"Y", "R", "HV", "V", "K"}).on_host(),
                     in("rows", kI32, {"B"}).as(Role::kIndex, {"R"}).on_host(),
                     in("slots", kI32, {"B"}).as(Role::kSlots, {"S"}).on_host(),
                     inout("state", state_types, {"Y", "S", "HV", "V", "K"}).typed_as("host_state"),
                     in("host_conv_state", kAct, {"Y", "R", "D", "H"}).on_host().optional(),
                     inout("conv_state", kAct, {"Y", "S", "D", "H"}).optional(),
                     inout("write_pos", kI32, {"S"}).optional()},
      .conventions = {
          {"pad_slot", {"negative", "none"}, "A slot below 0 marks padding, or none does."},
          {"load_wait",
           {"before_replay", "per_layer"},
           "The caller's stream waits for the whole load, or the host issues a wait before each "
           "layer, which a graph's replay leaves out. It changes no value."}}};
}

std::string rejection(const BoundCall& call) {
  if (call->has("host_conv_state") != call->has("conv_state")) {
    return "only one of host_conv_state and conv_state is given";
  }
  for (const Lane& lane : Batch(call).lanes) {
    const std::int64_t row = call->tensor("rows").code(lane.request);
    if (!lane.padded && (row < 0 || row >= call.size("R"))) {
      return fmt::format("rows[{}] is {}, which is no row of host_state", lane.request, row);
    }
  }
  return {};
}

void reference(Request& request) {
  if (request.padded()) return;
  const std::int64_t row = request["rows"].locate()[0];
  for (std::int64_t layer = 0; layer < request.size("Y"); ++layer) {
    request["state"][layer].expect_codes(request["host_state"][layer][row].codes());
    if (!request.has("conv_state")) continue;
    request["conv_state"][layer].expect_codes(request["host_conv_state"][layer][row].codes());
  }
  if (request.has("write_pos")) request["write_pos"].expect_code(0);
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t requests = draw.requests(70);
  draw.size("K", 1, 260);
  draw.size("V", 1, 130);
  draw.size("HV", 1, 5);
  draw.length("Y", 1, 5, 1);
  const bool has_windows = draw.takes("host_conv_state") && draw.include("conv_state");
  draw.set_included("conv_state", has_windows);
  draw.set_included("host_conv_state", has_windows);
  if (has_windows) {
    const Pin* channels = draw.pin("D");
    // Apart from the state's budget, since the two sizes add.
    draw.constant("D", channels != nullptr ? channels->number
                                           : random.between(1, random.pick({2, 8, 8, 40})));
    draw.constant("H", channels != nullptr ? 3 : random.between(1, 3));
  }
  draw.set_size("S", draw.pool_size(requests));
  if (draw.chance("shared rows")) {
    const std::int64_t rows = random.between(1, requests + 1);
    draw.set_size("R", rows);
    draw.values("rows", [&] { return random.below(rows); });
  } else {
    draw.set_size("R", draw.pool_size(requests));
  }
  draw.values("write_pos", [&] { return random.below(16); });
}

// With 4 of the model's layers, or a batch would take gigabytes.
Production model(const std::string& name, std::int64_t heads, std::int64_t channels,
                 std::int64_t requests) {
  return {name + ", 4 layers",
          requests,
          {{"Y", 4},
           {"HV", heads},
           {"V", 128},
           {"K", 128},
           {"D", channels},
           {"conv_state", 1},
           {"write_pos", 1}}};
}

}  // namespace

Op slot_load_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {model("Qwen3-Next", 32, 8192, 8), model("Kimi K3", 12, 4608, 16)}};
}

}  // namespace tightlane
