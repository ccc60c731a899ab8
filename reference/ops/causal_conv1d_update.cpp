#include <fmt/core.h>

#include "reference/math/causal_conv.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(Decode has T = 1, and verification a chain of T tokens. The filter has W = H + 1 taps. For a live
request i with slot s and each channel c, let e be `conv_state[s, c]`, oldest first, followed by the
T values of `x[i]`.

    out[i, t, c]              = activation(bias[c] + sum over j < W of weight[c, j] * e[t + j])
    windows[rows[i], t, c, j] = e[t + 1 + j]        (a copy in value, which may be flushed)
    conv_state[s, c, j]       = e[T + j]            (likewise)

The state moves past all T tokens; `state_commit` later puts the accepted window back. An absent
`bias` is 0, absent `rows` mean rows[i] = i, and silu(z) = z / (1 + exp(-z)).

A request owns `x[i]`, `out[i]`, its slot and its row of `windows`, whose old contents are dead and
whose steps from T on are unchanged. A padded request changes neither pool, its entry of `rows` is
dead, and its `out[i]` follows `pad_output`.

W outside 2 to 4, T below 1 or above Tmax, and an unknown activation are rejected.)";

Schema schema() {
  return {.name = "causal_conv1d_update",
          .summary = "Steps a short depthwise convolution, and saves its window after each token.",
          .definition = kDefinition,
          .axes = {{"B", "request", AxisRole::kRequest},
                   {"S", "slot", AxisRole::kSlot},
                   {"R", "window row", AxisRole::kSlot},
                   {"T", "step"},
                   {"Tmax", "window"},
                   {"D", "channel"},
                   {"H", "history column"}},
          .parameters = {in("x", kAct, {"B", "T", "D"}), in("weight", kAct, {"D", "H+1"}),
                         in("bias", kAct, {"D"}).optional(),
                         in("slots", kI32, {"B"}).as(Role::kSlots, {"S"}),
                         one_of("activation", {"none", "silu"}),
                         inout("conv_state", kAct, {"S", "D", "H"}),
                         in("rows", kI32, {"B"}).as(Role::kIndex, {"R"}).optional(),
                         inout("windows", kAct, {"R", "Tmax", "D", "H"}).optional(),
                         out("out", kAct, {"B", "T", "D"})},
          .conventions = {pad_slot_convention(), conv_pad_output_convention()}};
}

std::string rejection(const BoundCall& call) {
  if (call.size("T") < 1) return "x has no step";
  if (call->has("windows") && call.size("T") > call.size("Tmax")) {
    return fmt::format("windows has room for {} of {} steps", call.size("Tmax"), call.size("T"));
  }
  return broken_conv_width(call);
}

void reference(Request& request) {
  if (expect_conv_pad_rows(request)) return;
  const bool live = !request.padded();
  ConvWindow window(request, live);
  for (std::int64_t step = 0; step < request.size("T"); ++step) {
    window.step(step);
    if (live && request.has("windows")) window.expect_history_in(request["windows"][step]);
  }
  if (live) window.expect_history_in(request["conv_state"]);
}

void draw(Draw& draw) {
  draw_conv_sizes(draw);
  const std::int64_t requests = draw.requests(65);
  const std::int64_t steps = draw.size("T", 1, 17);
  draw.constant("Tmax", steps + (draw.chance("spare windows") ? draw.random().between(1, 3) : 0));
  draw.set_size("S", draw.pool_size(requests));
  draw.set_size("R", draw.pool_size(requests));
  if (!draw.include("windows")) draw.set_included("rows", false);
  draw_conv_data(draw);
}

}  // namespace

Op causal_conv1d_update_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .handles_padding = true,
          .draw = draw,
          .production = {conv_model("Qwen3-Next, decode", 8192, 512, {{"T", 1}}),
                         conv_model("Qwen3-Next, 4 drafts", 8192, 256,
                                    {{"T", 4}, {"windows", 1}, {"rows", 1}}),
                         conv_model("Kimi K3, 8 drafts", 4608, 256, {{"T", 8}, {"windows", 1}})}};
}

}  // namespace tightlane
