#include "reference/math/delta_contract.h"

#include <fmt/format.h>

#include <algorithm>

#include "reference/batch.h"

namespace tightlane {
namespace {

constexpr const char* kStep = R"(**The step.** Each value head h has a [V, K] state M, and uses
query and key head floor(h / (HV / H)). `g` holds one gate a head (GDN) or, with a last axis, one a
key channel (KDA). An absent `dt_bias` is 0. For one token:

    no A_log:            gamma = g                                              b = beta
    A_log:               gamma = -exp(A_log) softplus(g + dt_bias)              b = sigmoid(beta)
    and lower_bound:     gamma = lower_bound sigmoid(exp(A_log) (g + dt_bias))  b = sigmoid(beta)

    unit(z) = z / sqrt(sum(z^2) + 1e-6) under qk_l2norm, and otherwise z

    M <- M diag(exp(gamma))
    d  = b (v - M unit(k))
    M <- M + d unit(k)^T
    o  = scale M unit(q)

Within a call M is never rounded to the dtype of `state`. `A_log` and `dt_bias` are shared by all
requests. Every op with this step rejects an HV that is no multiple of H, a `scale` that is not
above 0, a `lower_bound` that is not below 0, `dt_bias` or `lower_bound` without `A_log`, and gates
of which only some have an axis of key channels.

)";

template <typename T>
void surround(std::vector<T>& own, std::vector<T> before, const std::vector<T>& after) {
  before.insert(before.end(), own.begin(), own.end());
  before.insert(before.end(), after.begin(), after.end());
  own = std::move(before);
}

// Keeps gamma <= 0, and beta within [0, 1].
void draw_gates(Draw& draw) {
  Random& random = draw.random();
  const bool gated = draw.include("A_log");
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
    // A slow gate remembers past a chunk, and a fast one's cumulative decay leaves float32.
    const double rate = random.pick({1.0, 1.0, std::exp2(random.uniform(-7, 4))});
    // A gate too small to move a cumulative sum shows a kernel that trusts such sums to decrease.
    const bool idles = draw.chance("idle gates", 3);
    draw.values("g", [&] {
      if (probe) return random.pick({0.0, 0.0, -200.0});
      return idles && random.one_in(3) ? -0x1p-24 : -rate * random.uniform();
    });
    draw.values("beta", [&] { return probe ? random.pick({0.0, 0.5, 1.0}) : random.uniform(); });
    draw.set_included("dt_bias", false);
    draw.set_included("lower_bound", false);
  }
  if (draw.include("lower_bound")) {
    draw.set("lower_bound",
             draw.chance("odd bound") ? -static_cast<float>(random.uniform(0.1, 6)) : -5.0);
  }
}

Production model(std::string name, std::int64_t requests, std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"K", 128}, {"V", 128}, {"qk_l2norm", 1}, {"A_log", 1}, {"dt_bias", 1}});
  return {std::move(name), requests, std::move(pins)};
}

}  // namespace

Schema with_delta_step(Schema own) {
  const char* row = own.parameter_with(Role::kOffsets) != nullptr ? "N" : "B";
  own.definition.insert(0, kStep);
  surround(own.axes, {{"B", "request", AxisRole::kRequest}, {"S", "slot", AxisRole::kSlot}},
           {{"H", "key head"}, {"HV", "value head"}, {"V", "value channel"}, {"K", "key channel"}});
  surround(
      own.parameters,
      {in("q", kAct, {row, "H", "K"}), in("k", kAct, {row, "H", "K"}),
       in("v", kAct, {row, "HV", "V"}), in("g", kAct | kF32, {row, "HV", "K"}).last_axis_optional(),
       in("beta", kAct | kF32, {row, "HV"}), in("A_log", kF32, {"HV"}).optional(),
       in("dt_bias", kAct | kF32, {"HV", "K"}).last_axis_optional().optional(),
       scalar("lower_bound", Kind::kReal).optional(), scalar("scale", Kind::kReal),
       scalar("qk_l2norm", Kind::kFlag), in("slots", kI32, {"B"}).as(Role::kSlots, {"S"})},
      {out("out", kAct, {row, "HV", "V"})});
  std::vector<std::string> states{"state"};
  if (own.parameter("snapshots") != nullptr) states.emplace_back("snapshots");
  surround(own.conventions, {pad_slot_convention(), pad_output_convention()},
           {{"state_layout",
             {"vk", "kv"},
             "The order of a state's last two axes: [V, K] or [K, V].",
             std::move(states)},
            {"beta_rounding",
             {"exact", "act"},
             "Under `act`, sigmoid(beta) is rounded to the dtype of `beta` before it is used."}});
  return own;
}

std::string delta_step_rejection(const BoundCall& call) {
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
  const auto is_per_channel = [&](const char* name) {
    return call->tensor(name).rank() == std::ssize(call.schema().parameter(name)->extents);
  };
  for (const char* name : {"dt_bias", "ring_g"}) {
    if (call->has(name) && is_per_channel(name) != is_per_channel("g")) {
      return fmt::format("only one of g and {} has an axis of key channels", name);
    }
  }
  return {};
}

std::string delta_step_precondition(const BoundCall& call) {
  for (const Parameter& parameter : call.schema().parameters) {
    if (parameter.kind == Kind::kReal && call->has(parameter.name) &&
        !std::isnormal(static_cast<float>(call->real(parameter.name)))) {
      return fmt::format("{} is not a normal float32", parameter.name);
    }
  }
  return {};
}

std::string only_some_of(const BoundCall& call, std::initializer_list<const char*> names) {
  const auto given =
      std::ranges::count_if(names, [&](const char* name) { return call->has(name); });
  if (given == 0 || given == std::ssize(names)) return {};
  return fmt::format("only some of {} are given", fmt::join(names, ", "));
}

std::int64_t draw_delta_batch(Draw& draw, std::int64_t state_size, std::int64_t steps) {
  constexpr std::int64_t kCaseWork = 16384;
  constexpr std::int64_t kStepOverhead = 256;  // In state elements.
  std::int64_t room = kCaseWork / ((state_size + kStepOverhead) * steps);
  const std::int64_t requests = draw.requests(std::clamp<std::int64_t>(room, 2, 40));
  room /= std::max<std::int64_t>(requests, 1);
  // Some large cases keep several heads, so that every path meets them.
  if (draw.chance("spare heads", 6)) room = std::max<std::int64_t>(room, 4);
  const std::int64_t key_heads = draw.size("H", 1, std::clamp<std::int64_t>(room, 1, 5));
  const std::int64_t most = std::clamp<std::int64_t>(room / key_heads, 1, 4);
  draw.set_size("HV", key_heads * draw.size("heads a key", 1, most));
  draw.set_size("S", draw.pool_size(requests));
  return requests;
}

double stable_key_scale(std::int64_t key_width) {
  return std::exp2(std::floor(-std::log2(key_width) / 2 - 1));
}

void draw_delta_step(Draw& draw, std::int64_t key_width) {
  const bool normalises = draw.chance("qk_l2norm");
  draw.set("qk_l2norm", normalises);
  const double odd_scale = draw.random().pick({1.0, draw.random().uniform(0.01, 4)});
  draw.set("scale", double{static_cast<float>(
                        draw.chance("odd scale", 3) ? odd_scale : 1 / std::sqrt(key_width))});
  // Tiny vectors show the epsilon under the root.
  const double spread = draw.chance("tiny keys", 8) ? 0x1p-10 : 1;
  draw.data("q", spread, kModerateFills);
  draw.data("k", normalises ? spread : stable_key_scale(key_width), kModerateFills);
  draw.data("v", 1, kModerateFills);
  draw.data("state", 1, kModerateFills);
  if (!draw.chance("a gate a channel")) {
    draw.omit_last_axis("g");
    draw.omit_last_axis("dt_bias");
    if (draw.takes("ring_g")) draw.omit_last_axis("ring_g");
  }
  draw_gates(draw);
}

Production qwen3_next(const std::string& use, std::int64_t requests, std::vector<Pin> pins,
                      std::int64_t ranks) {
  pins.insert(pins.end(), {{"H", 16 / ranks}, {"heads a key", 2}});
  return model("Qwen3-Next, " + use, requests, std::move(pins));
}

Production kimi_k3(const std::string& use, std::int64_t requests, std::vector<Pin> pins) {
  pins.insert(pins.end(),
              {{"H", 12}, {"heads a key", 1}, {"a gate a channel", 1}, {"lower_bound", 1}});
  return model("Kimi K3, " + use, requests, std::move(pins));
}

}  // namespace tightlane
