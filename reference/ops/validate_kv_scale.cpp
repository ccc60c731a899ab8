#include <fmt/core.h>

#include "reference/math/fp8.h"

namespace tightlane {
namespace {

constexpr double kMissing = -1;

constexpr const char* kDefinition = R"(
A scale is missing if it is absent or negative. With both missing, `out` is (1, 1). Otherwise it is
(f k, f v), where a missing v is k, and f is 2 for the fnuz formats and else 1.

Invalid: a scale with other than one element, NaN or an infinity; a zero, unless `zero_scale` counts
it as missing; v without k; a product that overflows float32. To refuse a valid pair is a finding.
)";

Schema schema() {
  return {.name = "validate_kv_scale",
          .summary = "Checks a checkpoint's KV scales and gives the pair that the stores use.",
          .definition = kDefinition,
          .on_host = true,
          .is_validator = true,
          .parameters = {in("k_scale", kF32, {"1"}).any_shape().optional(),
                         in("v_scale", kF32, {"1"}).any_shape().optional(),
                         fp8_format_parameter(false), out("out", kF32, {"2"})},
          .conventions = {
              {"zero_scale",
               {"reject", "missing", "missing_v"},
               "Zero is an error; is missing; or is missing only as v beside a positive k."}}};
}

// What the stores use, given scales that are not rejected. The codes of fnuz are worth half.
Row resolved(double k, double v, std::string_view format) {
  if (k <= 0) return Row::Ones(2);
  return Row{{k, v > 0 ? v : k}} * (format.ends_with("fnuz") ? 2 : 1);
}

std::string rejection(const BoundCall& call) {
  const std::string_view zero_scale = call.convention("zero_scale");
  double k = kMissing;
  double v = kMissing;
  for (const auto& [name, value] : {std::pair{"k_scale", &k}, {"v_scale", &v}}) {
    if (!call->has(name)) continue;
    const Tensor& given = call->tensor(name);
    if (given.size() != 1) return fmt::format("{} has {} elements, not 1", name, given.size());
    *value = given.real(0);
    if (!std::isfinite(*value)) return fmt::format("{} is {}", name, *value);
    const bool zero_is_missing =
        zero_scale == "missing" || (zero_scale == "missing_v" && value == &v && k > 0);
    if (*value == 0 && !zero_is_missing) return fmt::format("{} is zero", name);
  }
  if (k <= 0 && v > 0) return "v_scale is given without k_scale";
  const double largest = resolved(k, v, call->text("fp8_format")).maxCoeff();
  return largest > format_of(DType::kFloat32).largest ? "a doubled scale overflows float32" : "";
}

void reference(Request& layer) {
  const double k = layer.real_or("k_scale", kMissing);
  const double v = layer.real_or("v_scale", kMissing);
  layer["out"].expect(resolved(k, v, layer.call().text("fp8_format")), Row::Zero(2));
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const auto give = [&](const char* name, bool present) {
    const double size =
        std::exp2(random.one_in(4) ? random.uniform(-149, 126) : random.uniform(-8, 4));
    draw.set_included(name, present || random.one_in(2));
    if (!draw.include(name)) return;
    const double missing = random.one_in(2) ? kMissing : -size;
    draw.set(name, Tensor::of(DType::kFloat32, Shape(random.pick({1, 1, 0, 2}), 1),
                              {present ? size : missing}));
  };
  const bool has_k = draw.takes("k_scale") && !draw.chance("no scales", 5);
  give("k_scale", has_k);
  give("v_scale", has_k && !draw.chance("no value scale", 3));
}

}  // namespace

Op validate_kv_scale_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {{"one layer", 1}}};
}

}  // namespace tightlane
