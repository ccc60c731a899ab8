#include <fmt/core.h>

#include "reference/math/fp8.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
Each element becomes the float32 x / `scale`, rounded to the nearest value of `fp8_format`, ties to
even, with denormals kept. An absent scale is 1. FP8 input is copied, and the scale is then dead.

Invalid: an FP8 tensor of another format than `fp8_format`. Precondition: a scale that is read is
finite and above 0.
)";

Schema schema() {
  return {.name = "fp8_quantize",
          .summary = "Converts a tensor to FP8 with one scale.",
          .definition = kDefinition,
          .axes = {{"N", "row", AxisRole::kRequest}, {"D", "channel"}},
          .parameters = {in("x", kAct | kFp8, {"N", "D"}), in("scale", kF32, {"1"}).optional(),
                         fp8_format_parameter(false), out("out", kFp8, {"N", "D"})},
          .conventions = {fp8_overflow_convention(), scale_by_convention()}};
}

std::string rejection(const BoundCall& call) { return broken_put_types(call, "x", "out"); }

std::string precondition(const BoundCall& call) { return broken_put_scale(call, "x", "scale"); }

void reference(Request& request) { expect_put(request, request["x"], "scale", request["out"]); }

void draw(Draw& draw) {
  draw.size("D", 1, 4100);
  draw.requests(300);
  draw_put_types(draw, "x", "out");
  draw.data("x", draw_put_scale(draw, "scale"));
}

Production heads_of(std::int64_t width) {
  return {fmt::format("heads of {}", width), 262144, {{"D", width}, {"scale", 1}}};
}

}  // namespace

Op fp8_quantize_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {heads_of(128), heads_of(192), heads_of(256), heads_of(576)}};
}

}  // namespace tightlane
