#include <fmt/core.h>

#include "reference/math/fp8.h"
#include "reference/math/paged_cache.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
A live token's cache row gets `k_nope` followed by `k_rope`, stored as in `kv_store`. `q_out` gets
`q_nope` followed by `q_rope`, unscaled, for padded tokens too. An absent `k_rope` means E = 0.

Invalid: only one of `q_nope` and `q_out`; `q_rope` without `q_nope`; `q_nope` without `q_rope` when
E > 0; and as in `kv_store`.
)";

Schema schema() {
  return {
      .name = "mla_kv_store",
      .summary =
          "Joins each token's latent and rotary key into a cache row, and its query likewise.",
      .definition = kDefinition,
      .axes = {{"N", "token", AxisRole::kRequest},
               {"P", "page", AxisRole::kSlot},
               {"Z", "page entry", AxisRole::kSlot},
               {"H", "head"},
               {"C", "latent channel"},
               {.name = "E", .noun = "rotary channel", .may_be_empty = true}},
      .parameters = {in("k_nope", kAct | kFp8, {"N", "C"}),
                     in("k_rope", kAct | kFp8, {"N", "E"}).typed_as("k_nope").optional(),
                     in("slots", kI32 | kI64, {"N"}).as(Role::kSlots, {"P", "Z"}),
                     in("k_scale", kF32, {"1"}).optional(), fp8_format_parameter(true),
                     inout("kv_cache", kAct | kFp8, {"P", "Z", "C+E"}),
                     in("q_nope", kAct | kFp8, {"N", "H", "C"}).typed_as("k_nope").optional(),
                     in("q_rope", kAct | kFp8, {"N", "H", "E"}).typed_as("k_nope").optional(),
                     out("q_out", kAct | kFp8, {"N", "H", "C+E"}).typed_as("kv_cache").optional()},
      .conventions = {pad_slot_convention(), fp8_overflow_convention(), scale_by_convention()}};
}

std::string rejection(const BoundCall& call) {
  const bool has_query = call->has("q_nope");
  if (has_query != call->has("q_out")) return "q_nope and q_out come together";
  if (call->has("q_rope") && !has_query) return "q_rope needs q_nope";
  if (call.size("E") > 0 && !call->has("k_rope")) return "q_rope has channels that the key lacks";
  if (call.size("E") > 0 && has_query && !call->has("q_rope")) return "q_nope needs q_rope";
  return broken_put_types(call, "k_nope", "kv_cache");
}

std::string precondition(const BoundCall& call) {
  return broken_put_scale(call, "k_nope", "k_scale");
}

void reference(Request& token) {
  const std::int64_t latent = token.size("C");
  const std::int64_t rotary = token.size("E");
  if (!token.padded()) {
    const Part row = token["kv_cache"];
    expect_put(token, token["k_nope"], "k_scale", row.slice(0, latent));
    if (rotary > 0) expect_put(token, token["k_rope"], "k_scale", row.slice(latent, rotary));
  }
  for (std::int64_t head = 0; head < token.size("H"); ++head) {
    const Part row = token["q_out"][head];
    expect_put(token, token["q_nope"][head], {}, row.slice(0, latent));
    if (rotary > 0) expect_put(token, token["q_rope"][head], {}, row.slice(latent, rotary));
  }
}

void draw(Draw& draw) {
  draw.size("C", 1, 520);
  const bool has_rope = draw.takes("k_rope") && !draw.chance("no rotary part", 5);
  const bool has_query = draw.include("q_nope");
  draw.set_included("k_rope", has_rope);

  draw.set_included("q_out", has_query);
  // With no rotary channel, either part may be absent or empty.
  const bool is_rotary = has_rope && draw.size("E", 0, 72) > 0;
  draw.set_included("q_rope", has_query && (is_rotary || draw.chance("empty q_rope")));
  if (has_query) draw.size("H", 1, 17);
  draw_pages(draw, draw.requests(130));
  draw_put_types(draw, "k_nope", "kv_cache");
  const double scale = draw_put_scale(draw, "k_scale");
  draw.data("k_nope", scale);
  draw.data("k_rope", scale);
}

// With no heads there is no query part, as in vLLM.
Production deepseek(std::int64_t heads, std::int64_t tokens, const std::string& format) {
  Production shape{
      fmt::format("DeepSeek V3, {} heads, {}", heads, format == "none" ? "copy" : format),
      tokens,
      {{"C", 512},
       {"E", 64},
       {"H", heads},
       {"Z", 64},
       {"fp8_format", format},
       {"k_scale", 1},
       {"slots", "int64"}}};
  if (heads > 0) shape.pins.emplace_back("q_nope", 1);
  return shape;
}

}  // namespace

Op mla_kv_store_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {deepseek(16, 8192, "none"), deepseek(16, 8192, "e4m3fn"),
                         deepseek(128, 1024, "e4m3fn"), deepseek(0, 16384, "e4m3fn"),
                         deepseek(0, 65536, "e4m3fn")}};
}

}  // namespace tightlane
