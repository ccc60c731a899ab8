#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/math/delta_rule.h"

namespace tightlane {
namespace {

Schema schema() {
  return {.name = "gated_delta_verify",
          .summary = "Runs the gated delta rule over draft tokens and saves the state after each.",
          .axes = {{"B", "request", AxisRole::kRequest},
                   {"N", "token", AxisRole::kToken},
                   {"S", "slot", AxisRole::kSlot},
                   {"R", "snapshot row", AxisRole::kSlot},
                   {"T", "snapshot"},
                   {"H", "key head"},
                   {"HV", "value head"},
                   {"V", "value channel"},
                   {"K", "key channel"}},
          .parameters = {in("q", kAct, {"N", "H", "K"}), in("k", kAct, {"N", "H", "K"}),
                         in("v", kAct, {"N", "HV", "V"}),
                         in("g", kAct | kF32, {"N", "HV", "K"}).last_axis_optional(),
                         in("beta", kAct | kF32, {"N", "HV"}), in("A_log", kF32, {"HV"}).optional(),
                         in("dt_bias", kAct | kF32, {"HV", "K"}).last_axis_optional().optional(),
                         scalar("lower_bound", Kind::kReal).optional(),
                         scalar("scale", Kind::kReal), scalar("qk_l2norm", Kind::kFlag),
                         one_of("activation", {"none", "silu"}).optional(),
                         in("slots", kI32, {"B"}).as(Role::kSlots, {"S"}),
                         in("query_start_loc", kI32, {"B+1"}).as(Role::kOffsets, {"N"}),
                         in("state", kF32 | DType::kBFloat16, {"S", "HV", "V", "K"}),
                         in("rows", kI32, {"B"}).as(Role::kIndex, {"R"}).optional(),
                         inout("snapshots", kF32 | DType::kBFloat16, {"R", "T", "HV", "V", "K"})
                             .typed_as("state")
                             .optional(),
                         out("out", kAct, {"N", "HV", "V"})},
          .conventions = {pad_slot_convention(),
                          pad_output_convention(),
                          query_padding_convention(),
                          {"state_layout",
                           {"vk", "kv"},
                           "The order of the last two axes of the state.",
                           {"state", "snapshots"}},
                          {"beta_rounding", {"exact", "act"}}}};
}

std::string rejection(const BoundCall& call) {
  if (call.size("H") < 1 || call.size("HV") % call.size("H") != 0) {
    return fmt::format("{} value heads are no multiple of {} key heads", call.size("HV"),
                       call.size("H"));
  }
  if (!(call->real("scale") > 0)) return "scale is not above 0";
  if (call->has("lower_bound") && !(call->real("lower_bound") < 0)) {
    return "lower_bound is not below 0";
  }
  for (const char* name : {"dt_bias", "lower_bound"}) {
    if (call->has(name) && !call->has("A_log")) return fmt::format("{} needs A_log", name);
  }
  if (call->has("dt_bias") && call->tensor("dt_bias").rank() != call->tensor("g").rank() - 1) {
    return "only one of g and dt_bias has an axis of key channels";
  }
  return {};
}

std::string precondition(const BoundCall& call) {
  for (const char* name : {"scale", "lower_bound"}) {
    if (call->has(name) && !std::isnormal(static_cast<float>(call->real(name)))) {
      return fmt::format("{} is not a normal float32", name);
    }
  }
  if (!call->has("snapshots")) return {};
  for (const Lane& lane : Batch(call).lanes) {
    if (!lane.padded && lane.tokens > call.size("T")) {
      return fmt::format("request {} has more tokens than its row has snapshots", lane.request);
    }
  }
  return {};
}

void reference(Request& request) {
  if (request.tokens() == 0) return;
  for (std::int64_t head = 0; head < request.size("HV"); ++head) {
    DeltaHead rule(request, head,
                   request.padded() ? Table::Zero(request.size("V"), request.size("K"))
                                    : read_state(request, request["state"][head]));
    for (std::int64_t token = 0; token < request.tokens(); ++token) {
      rule.step(token, request["out"][token][head]);
      if (request.has("snapshots") && !request.padded()) {
        rule.expect_state(request["snapshots"][token][head]);
      }
    }
  }
}

// Keeps gamma <= 0, and beta within [0, 1].
void draw_gates(Draw& draw) {
  Random& random = draw.random();
  const bool gated = draw.include("A_log");
  if (!draw.chance("a gate a channel")) {
    draw.omit_last_axis("g");
    draw.omit_last_axis("dt_bias");
  }
  if (gated) {
    // Past 20 kernels switch formula, and past 88 the plain one overflows. Only a slow rate then
    // leaves a state to see it in.
    const bool steep = draw.chance("steep gates", 4);
    draw.data("g", steep ? random.pick({16, 64}) : 1, kModerateFills);
    draw.data("beta", 2, kModerateFills);
    draw.values("A_log", [&] { return steep ? random.uniform(-8, -2) : random.uniform(-4, 1.5); });
    draw.data("dt_bias", 1, kModerateFills);
  } else {
    const bool probe = draw.chance("whole gates", 4);
    draw.values("g", [&] { return probe ? random.pick({0.0, 0.0, -200.0}) : -random.uniform(); });
    draw.values("beta", [&] { return probe ? random.pick({0.0, 0.5, 1.0}) : random.uniform(); });
    draw.set_included("dt_bias", false);
    draw.set_included("lower_bound", false);
  }
  if (draw.include("lower_bound")) {
    draw.set("lower_bound",
             draw.chance("odd bound") ? -static_cast<float>(random.uniform(0.1, 6)) : -5.0);
  }
}

void draw(Draw& draw) {
  const auto key_width = static_cast<double>(draw.size("K", 1, 260));
  draw.size("V", 1, 160);
  const std::int64_t longest = draw.size("T", 1, 17);
  const std::int64_t requests = draw.requests(20);
  const std::int64_t key_heads = draw.size("H", 1, 5);
  draw.set_size("HV", key_heads * draw.size("heads a key", 1, 4));
  draw.set_size("S", draw.pool_size(requests));
  draw.set_size("R", draw.pool_size(requests));
  draw.pack(requests, longest);
  draw.set_included("snapshots", !draw.chance("no snapshots", 6));
  if (!draw.include("snapshots")) draw.set_included("rows", false);

  const bool normalises = draw.chance("qk_l2norm");
  draw.set("qk_l2norm", normalises);
  const double odd_scale = draw.random().pick({1.0, draw.random().uniform(0.01, 4)});
  draw.set("scale", double{static_cast<float>(
                        draw.chance("odd scale", 3) ? odd_scale : 1 / std::sqrt(key_width))});
  // Tiny vectors show the epsilon under the root. Long keys would make the state explode.
  const double spread = draw.chance("tiny keys", 8) ? 0x1p-10 : 1;
  draw.data("q", spread, kModerateFills);
  draw.data("k", normalises ? spread : std::exp2(std::floor(-std::log2(key_width) / 2 - 1)),
            kModerateFills);
  draw.data("v", 1, kModerateFills);
  draw.data("state", 1, kModerateFills);
  draw_gates(draw);
}

Production model(std::string name, std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"K", 128}, {"V", 128}, {"qk_l2norm", 1}, {"A_log", 1}, {"dt_bias", 1}});
  return {std::move(name), 64, std::move(pins)};
}

}  // namespace

Op gated_delta_verify_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {model("Qwen3-Next, 4 drafts", {{"H", 16}, {"heads a key", 2}, {"T", 4}}),
                         model("Kimi K3, 8 drafts", {{"H", 12},
                                                     {"heads a key", 1},
                                                     {"T", 8},
                                                     {"a gate a channel", 1},
                                                     {"lower_bound", 1}})}};
}

}  // namespace tightlane
