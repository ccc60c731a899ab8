#include "reference/math/fp8.h"
#include "reference/math/paged_cache.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
For each token n whose slot s is not padding, entry s mod Z of page s / Z gets `k[n]` and `v[n]`.
They are converted as in `fp8_quantize`, each under its own scale, or copied if they have the
cache's dtype. Under any convention, a finite value is never cached as NaN or an infinity.

A padded token's rows and the old entry are dead. All other entries are unchanged.

Invalid: dtypes that disagree with `fp8_format`. Preconditions: live slots are distinct and inside
the cache, and a scale that is read is finite and above 0.
)";

Schema schema() {
  return {.name = "kv_store",
          .summary = "Writes each token's keys and values into its slot of a paged cache.",
          .definition = kDefinition,
          .axes = {{"N", "token", AxisRole::kRequest},
                   {"P", "page", AxisRole::kSlot},
                   {"Z", "page entry", AxisRole::kSlot},
                   {"H", "head"},
                   {"DK", "key channel"},
                   {"DV", "value channel"}},
          .parameters = {in("k", kAct | kFp8, {"N", "H", "DK"}),
                         in("v", kAct | kFp8, {"N", "H", "DV"}).typed_as("k"),
                         in("slots", kI32 | kI64, {"N"}).as(Role::kSlots, {"P", "Z"}),
                         in("k_scale", kF32, {"1"}).optional(),
                         in("v_scale", kF32, {"1"}).optional(), fp8_format_parameter(true),
                         inout("k_cache", kAct | kFp8, {"P", "Z", "H", "DK"}),
                         inout("v_cache", kAct | kFp8, {"P", "Z", "H", "DV"}).typed_as("k_cache")},
          .conventions = {pad_slot_convention(), fp8_overflow_convention(), scale_by_convention()}};
}

std::string rejection(const BoundCall& call) { return broken_put_types(call, "k", "k_cache"); }

std::string precondition(const BoundCall& call) {
  const std::string key_scale = broken_put_scale(call, "k", "k_scale");
  return key_scale.empty() ? broken_put_scale(call, "v", "v_scale") : key_scale;
}

void reference(Request& token) {
  if (token.padded()) return;
  expect_put(token, token["k"], "k_scale", token["k_cache"]);
  expect_put(token, token["v"], "v_scale", token["v_cache"]);
}

void draw(Draw& draw) {
  const std::int64_t key_width = draw.size("DK", 1, 260);
  draw.set_size("DV", draw.chance("unequal widths") ? draw.size("DV", 1, 260) : key_width);
  draw.size("H", 1, 17);
  draw_pages(draw, draw.requests(130));
  draw_put_types(draw, "k", "k_cache");
  draw.data("k", draw_put_scale(draw, "k_scale"));
  draw.data("v", draw_put_scale(draw, "v_scale"));
}

Production model(const std::string& name, std::int64_t heads, std::int64_t width,
                 std::int64_t page_size, const std::string& format) {
  return {name + (format == "none" ? ", copy" : ", " + format),
          16384,
          {{"H", heads},
           {"DK", width},
           {"Z", page_size},
           {"fp8_format", format},
           {"k_scale", 1},
           {"v_scale", 1},
           {"slots", "int64"}}};
}

}  // namespace

Op kv_store_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {
              model("Llama 3", 8, 128, 16, "none"), model("Llama 3", 8, 128, 1, "e4m3fn"),
              model("Qwen3-Next", 2, 256, 64, "none"), model("Qwen3-Next", 2, 256, 64, "e4m3fn")}};
}

}  // namespace tightlane
