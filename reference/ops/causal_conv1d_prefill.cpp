#include "reference/math/causal_conv.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(The filter has W = H + 1 taps. Take a live request with T >= 1 tokens and slot s. For each
channel c, let e be H values of history followed by the request's T values of `x`. The history is
`conv_state[s, c]`, oldest first, if `has_initial_state` is given and true, and else zeros.

    out[t, c]           = activation(bias[c] + sum over j < W of weight[c, j] * e[t + j])
    conv_state[s, c, j] = e[T + j]        (a copy in value, which may be flushed)

So the last tap meets the current token, and a request shorter than H keeps part of its history. An
absent `bias` is 0, and silu(z) = z / (1 + exp(-z)).

A request owns its rows and its slot, whose old contents are dead if it has no initial state. A
padded or empty request changes no slot. Rows of no live request follow `pad_output`.

W outside 2 to 4 and an unknown activation are rejected.)";

Schema schema() {
  return {.name = "causal_conv1d_prefill",
          .summary = "A short depthwise convolution over packed sequences, with a carried history.",
          .definition = kDefinition,
          .axes = {{"B", "request", AxisRole::kRequest},
                   {"N", "token", AxisRole::kToken},
                   {"S", "slot", AxisRole::kSlot},
                   {"D", "channel"},
                   {"H", "history column"}},
          .parameters = {in("x", kAct, {"N", "D"}), in("weight", kAct, {"D", "H+1"}),
                         in("bias", kAct, {"D"}).optional(),
                         in("slots", kI32, {"B"}).as(Role::kSlots, {"S"}),
                         in("query_start_loc", kI32, {"B+1"}).as(Role::kOffsets, {"N"}),
                         in("has_initial_state", kBoolean, {"B"}).optional(),
                         one_of("activation", {"none", "silu"}),
                         inout("conv_state", kAct, {"S", "D", "H"}), out("out", kAct, {"N", "D"})},
          .conventions = {pad_slot_convention(), conv_pad_output_convention(),
                          query_padding_convention()}};
}

void reference(Request& request) {
  if (request.tokens() == 0 || expect_conv_pad_rows(request)) return;
  ConvWindow window(request, !request.padded() && request.real_or("has_initial_state", 0) != 0);
  for (std::int64_t token = 0; token < request.tokens(); ++token) window.step(token);
  if (!request.padded()) window.expect_history_in(request["conv_state"]);
}

// Every request but the first keeps one token, as decodes do beside a long prompt.
void skew(Tensor& starts) {
  const std::int64_t requests = starts.size() - 1;
  for (std::int64_t request = 1; request < requests; ++request) {
    starts.set_code(request, starts.code(requests) - (requests - request));
  }
}

void draw(Draw& draw) {
  const std::int64_t longest = draw.length("tokens", 1, 300, 48);
  draw_conv_sizes(draw);
  const std::int64_t requests = draw.requests(40);
  draw.set_size("S", draw.pool_size(requests));
  draw.pack(requests, longest);
  if (draw.pin("skewed") != nullptr && draw.convention("query_padding") != "uniform") {
    skew(*draw.tensor("query_start_loc"));
  }
  draw.set_included("has_initial_state", !draw.chance("all fresh", 4));
  draw.values("has_initial_state", [&] { return draw.random().one_in(3) ? 0 : 1; });
  draw_conv_data(draw);
}

}  // namespace

Op causal_conv1d_prefill_op() {
  return {.schema = schema(),
          .rejection = broken_conv_width,
          .reference = reference,
          .handles_padding = true,
          .draw = draw,
          .production = {
              conv_model("Qwen3-Next", 8192, 8, {{"tokens", 512}}),
              conv_model("Qwen3-Next, one long request", 8192, 64, {{"tokens", 64}, {"skewed", 1}}),
              conv_model("Kimi K3, a rank of 8", 4608, 4, {{"tokens", 2048}})}};
}

}  // namespace tightlane
