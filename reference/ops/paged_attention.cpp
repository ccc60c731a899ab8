#include <fmt/core.h>

#include "reference/math/lse.h"
#include "reference/math/paged_rows.h"
#include "reference/math/paging_draws.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(A request has L = `seq_lens[b]` positions, the new ones included, and Q rows. Row i is at
position p = L - Q + i. Position j lies in page `block_table[b, j / S]`, at j mod S. Head h reads KV
head h / (H / Hkv). A row sees the positions below L, up to p if `causal` (the default), and from
p - `window_left` if that is not -1 (the default). Its scores are

    x[j] = sm_scale * q_scale * k_scale * dot(q, k[j])
    s[j] = logit_cap * tanh(x[j] / logit_cap), or x[j] if logit_cap is 0 (the default)

and its values are `v_scale * v[j]`. The three scales are 1 by default. The sink, `sinks[h]`, is
neither scaled nor capped. A request of length 0 has empty rows, whatever `pad_output` is.

**Ownership.** Requests may share pages, each with its own length. A slot that is no request's
position is dead, and so is `q` in tail rows. Table entries past a request's pages are dead, but hold
only `pad_slot` or a page of the pool. Positions that a row does not see are masked, as are slots past
L that another request uses: if one is not finite, the row is unspecified.

**Invalid input.** H is no multiple of Hkv. A scale is not finite and above 0, or is not 1 for a
tensor that is not e4m3fn. `logit_cap` is negative or not finite. `window_left` is below -1.

**Preconditions.** The offsets start at 0, never decrease and end within T. L is from 0 to M * S.
Each live entry is a page of the pool. No sink is NaN or +inf.)";

Schema schema() {
  return {
      .name = "paged_attention",
      .summary = "Attends from packed query rows to each request's pages of a KV cache.",
      .definition = std::string(kDefinition) + kSoftmaxRowDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"T", "token", AxisRole::kToken},
               {.name = "P", .noun = "page", .role = AxisRole::kPool, .holds_pages = true},
               {"S", "page entry"},
               {"M", "table entry", AxisRole::kCapacity},
               {"H", "head"},
               {"Hkv", "KV head"},
               {"D", "key channel"},
               {"Dv", "value channel"}},
      .parameters =
          {in("q", kActOrE4m3, {"T", "H", "D"}), in("k_cache", kActOrE4m3, {"P", "S", "Hkv", "D"}),
           in("v_cache", kActOrE4m3, {"P", "S", "Hkv", "Dv"}).typed_as("k_cache"),
           in("block_table", kI32, {"B", "M"}).as(Role::kIndex, {"P"}),
           in("seq_lens", kI32, {"B"}).as(Role::kLengths, {}),
           in("query_start_loc", kI32, {"B+1"}).as(Role::kOffsets, {"T"}),
           scalar("sm_scale", Kind::kReal), scalar("logit_cap", Kind::kReal).optional(),
           scalar("q_scale", Kind::kReal).optional(), scalar("k_scale", Kind::kReal).optional(),
           scalar("v_scale", Kind::kReal).optional(), scalar("causal", Kind::kFlag).optional(),
           scalar("window_left", Kind::kInteger).optional(), in("sinks", kF32, {"H"}).optional(),
           out("out", kAct, {"T", "H", "Dv"}), out("lse", kF32, {"T", "H"}).optional()},
      .conventions = {query_padding_convention(),
                      pad_tail_convention(),
                      pad_page_convention(),
                      short_requests_convention(),
                      lse_base_convention(),
                      lse_by_head_convention({"lse"}),
                      {"window_pages",
                       {"kept", "freed"},
                       "Pages wholly before every row's window are masked; or they are dead, and "
                       "so are their table entries."},
                      lse_empty_convention({"neg_inf", "pos_inf", "neg_5e4"})}};
}

double logit_cap_of(const Call& call) { return call.has("logit_cap") ? call.real("logit_cap") : 0; }

std::string rejection(const BoundCall& call) {
  const std::int64_t kv_heads = call.size("Hkv");
  if (kv_heads > 0 && call.size("H") % kv_heads != 0) {
    return fmt::format("q has {} heads, which is no multiple of {}", call.size("H"), kv_heads);
  }
  if (const double cap = logit_cap_of(call.call()); !(cap >= 0 && cap < kInfinity)) {
    return fmt::format("logit_cap is {}, not finite and at least 0", cap);
  }
  if (call->has("window_left") && call->integer("window_left") < -1) {
    return fmt::format("window_left is {}, below -1", call->integer("window_left"));
  }
  for (const std::string& broken :
       {broken_descale(call, "q_scale", "q"), broken_descale(call, "k_scale", "k_cache"),
        broken_descale(call, "v_scale", "v_cache")}) {
    if (!broken.empty()) return broken;
  }
  return broken_attention_scales(call, {"sm_scale"});
}

std::string precondition(const BoundCall& call) {
  if (call->has("sinks") && !(reals_of(call->tensor("sinks")) < kInfinity).all()) {
    return "sinks holds NaN or +inf";
  }
  return broken_paging(call);
}

void reference(Request& request) {
  if (is_unwritten_tail(request)) return;
  const Call& call = request.call();
  const Pages pages(request);
  const Table keys = pages.gather("k_cache");
  const Table values = pages.gather("v_cache");
  const Scoring scoring{.scale = call.real("sm_scale") * descale_of(call, "q_scale"),
                        .key_scale = descale_of(call, "k_scale"),
                        .cap = logit_cap_of(call)};
  const std::int64_t group = request.size("H") / request.size("Hkv");
  for (std::int64_t kv_head = 0; kv_head < request.size("Hkv"); ++kv_head) {
    const auto of_head = [&](const Table& slots, std::int64_t width, double scale) {
      return dequantised(request, slots.middleCols(kv_head * width, width), scale);
    };
    expect_attention(request,
                     {of_head(keys, request.size("D"), scoring.key_scale),
                      of_head(values, request.size("Dv"), descale_of(call, "v_scale"))},
                     paged_rows(request, pages, kv_head * group, group), scoring);
  }
}

std::int64_t draw_window(Draw& draw, std::int64_t context) {
  if (!draw.include("window_left", 3)) return -1;
  Random& random = draw.random();
  const Pin* pinned = draw.pin("window_left");
  const std::int64_t window =
      pinned != nullptr
          ? pinned->number
          : random.pick<std::int64_t>({random.pick({-1, 0, INT32_MAX}), random.below(4),
                                       random.below(context), context - random.between(0, 2),
                                       beside_boundary(random, context, 1),
                                       context - 1 - beside_boundary(random, context, 1)});
  draw.set("window_left", window);
  return window;
}

void draw_score_options(Draw& draw) {
  Random& random = draw.random();
  if (draw.include("logit_cap", 3)) {
    const Pin* pinned = draw.pin("logit_cap");
    // A low cap bends ordinary scores, and leaves a masked one that it makes finite a large weight.
    const double low = static_cast<float>(std::exp2(random.uniform(-2, 3)));
    draw.set("logit_cap", pinned != nullptr ? static_cast<double>(pinned->number)
                                            : random.pick({0.0, 30.0, 50.0, 1.0, low, low, low}));
  }
  if (Tensor* sinks = draw.include("sinks", 3) ? draw.tensor("sinks") : nullptr) {
    const double spread = draw.production() ? 2 : random.pick({1, 3, 3, 100});
    for (std::int64_t head = 0; head < sinks->size(); ++head) {
      sinks->set_real(head, random.one_in(10) ? -kInfinity : 1 + spread * random.bell());
    }
  }
}

void draw(Draw& draw) {
  std::int64_t width = 0;
  const bool is_wide = draw.chance("wide heads");
  if (is_wide) width = draw.size("D", 1, 256);
  const Context context = draw_context(draw, 200, 24);
  const std::int64_t rows = draw.length("rows", 1, context.is_long ? 5 : 70, 20);
  if (!is_wide) width = draw.size("D", 1, 256);
  draw.set_size("Dv", draw.chance("unequal widths", 3) ? draw.size("Dv", 1, 256) : width);
  const std::int64_t group = draw.size("group", 1, 17);
  draw.set_size("H", group * draw.size("Hkv", 1, context.is_long ? 2 : 3));
  const std::int64_t requests = draw_paged_requests(draw, context.is_long);
  const Selection landmarks = draw_paging(
      draw, "query_start_loc", {context, requests, rows, draw_window(draw, context.length)});

  draw_paged_types(draw, "k_cache");
  double scale = draw_sm_scale(draw, width);
  scale *= draw_descale(draw, "q_scale", "q");
  scale *= draw_descale(draw, "k_scale", "k_cache");
  draw_descale(draw, "v_scale", "v_cache");
  draw_score_options(draw);
  draw_attention_data(draw, *draw.tensor("q"), *draw.tensor("k_cache"), *draw.tensor("v_cache"),
                      scale, landmarks);
}

Production model(std::string name, std::int64_t requests, std::int64_t rows, std::int64_t context,
                 std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"rows", rows}, {"context", context}, {"lse", 1}});
  return {std::move(name), requests, std::move(pins)};
}

}  // namespace

Op paged_attention_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .handles_padding = true,
          .draw = draw,
          .production = {model("Llama 3 8B, decode", 32, 1, 2048,
                               {{"group", 4}, {"Hkv", 8}, {"D", 128}, {"S", 16}}),
                         model("Llama 3 70B, one rank, prefill, e4m3fn", 2, 512, 2048,
                               {{"group", 8}, {"Hkv", 1}, {"D", 128}, {"S", 1}, {"fp8 cache", 1}}),
                         model("Gemma 2 9B, decode", 4, 1, 6000,
                               {{"group", 2},
                                {"Hkv", 8},
                                {"D", 256},
                                {"S", 64},
                                {"logit_cap", 50},
                                {"window_left", 4095}}),
                         model("gpt-oss, speculation", 16, 4, 1024,
                               {{"group", 8},
                                {"Hkv", 8},
                                {"D", 64},
                                {"S", 16},
                                {"sinks", 1},
                                {"window_left", 127}})}};
}

}  // namespace tightlane
