#include "reference/math/fp8.h"

#include <fmt/core.h>

namespace tightlane {
namespace {

Overflow overflow_of(const Request& request) {
  const std::string_view declared = request.convention("fp8_overflow");
  if (declared == "sat_all") return Overflow::kSaturateAll;
  if (declared == "clamp") return Overflow::kClamp;
  // One NaN in a cache spoils every later step, so no convention lets a finite value become one.
  const bool writes_cache = request.bound().schema().axis_with(AxisRole::kSlot) != nullptr;
  return declared == "nosat" && !writes_cache ? Overflow::kNoSaturation : Overflow::kSaturateFinite;
}

// The float32 that is converted. A double holds these results so closely that rounding it again
// equals rounding once.
Row scaled(const Row& x, double scale, std::string_view scale_by, DType x_type) {
  const auto rounded = [](DType dtype) {
    return [&format = format_of(dtype)](double value) { return round_to(format, value); };
  };
  const auto to_f32 = rounded(DType::kFloat32);
  if (scale_by == "divide" || scale_by == "approximate") return (x / scale).unaryExpr(to_f32);
  if (scale_by == "reciprocal") return (x * to_f32(1 / scale)).unaryExpr(to_f32);
  return (x / rounded(x_type)(scale)).unaryExpr(to_f32).unaryExpr(rounded(x_type));
}

// Triton's `/` and CUDA's fast division may miss the quotient by two units in the last place.
constexpr double kApproximateDivision = 0x1p-22;

}  // namespace

Code to_fp8(DType format, double value, Overflow overflow) {
  const double largest = format_of(format).largest;
  if (overflow == Overflow::kClamp) {
    const double limit = format == DType::kE4m3fnuz ? 224 : largest;
    value = std::isnan(value) ? limit : std::clamp(value, -limit, limit);
  } else if (overflow == Overflow::kSaturateAll ||
             (overflow == Overflow::kSaturateFinite && !std::isinf(value))) {
    value = std::clamp(value, -largest, largest);
  }
  return encode_narrow(format_of(format), value);
}

Parameter fp8_format_parameter(bool allows_none) {
  Parameter parameter = one_of("fp8_format", {"e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"});
  if (allows_none) parameter.options.emplace_back("none");
  return parameter;
}

Convention fp8_overflow_convention() {
  return {"fp8_overflow",
          {"sat_all", "sat_finite_only", "nosat", "clamp"},
          "Overflow and infinities saturate; only finite values do; none do; or NaN does too, and "
          "e4m3fnuz ends at 224."};
}

Convention scale_by_convention() {
  return {
      "scale_by",
      {"divide", "reciprocal", "bf16_divide", "approximate"},
      "x / scale; x * (1 / scale); with the scale and the quotient rounded to the type of x; or "
      "within a relative 2^-22 of x / scale, as Triton's division is."};
}

void expect_put(Request& request, const Part& source, std::string_view scale, const Part& target) {
  if (source.dtype() == target.dtype()) return target.expect_codes(source.codes());
  Row y = source.row();
  if (request.has(scale)) {
    y = scaled(y, request[scale].real(), request.convention("scale_by"), source.dtype());
  }
  const auto convert = [format = target.dtype(), overflow = overflow_of(request)](double value) {
    return to_fp8(format, value, overflow);
  };
  Codes codes = y.unaryExpr(convert);
  const bool is_approximate = request.has(scale) && request.convention("scale_by") == "approximate";
  if (const auto stored = is_approximate ? target.observed() : std::nullopt) {
    for (Eigen::Index element = 0; element < y.size(); ++element) {
      for (const double error : {-kApproximateDivision, kApproximateDivision}) {
        const Code nearby = convert(y[element] * (1 + error));
        if (decode(target.dtype(), nearby) == (*stored)[element]) codes[element] = nearby;
      }
    }
  }
  target.expect_codes(codes, Fates::Match::kAnyNaN);
}

std::string broken_put_types(const BoundCall& bound, std::string_view source,
                             std::string_view target) {
  const std::string& format = bound->text("fp8_format");
  for (const std::string_view name : {source, target}) {
    const DType dtype = bound->tensor(name).dtype();
    const bool may_be_plain = format == "none" || name == source;
    if (is_fp8(dtype) ? name_of(dtype) != format : !may_be_plain) {
      return fmt::format("{} is {}, but fp8_format is {}", name, name_of(dtype), format);
    }
  }
  return {};
}

std::string broken_put_scale(const BoundCall& bound, std::string_view source,
                             std::string_view scale) {
  const bool converts =
      bound->text("fp8_format") != "none" && is_act(bound->tensor(source).dtype());
  if (!converts || !bound->has(scale)) return {};
  const double value = bound->tensor(scale).real(0);
  if (value > 0 && value < kInfinity) return {};
  return fmt::format("{} is {}, not finite and above 0", scale, value);
}

void draw_put_types(Draw& draw, std::string_view source, std::string_view target) {
  const DType stored = dtype_named(draw.option("fp8_format")).value_or(draw.act());
  draw.set_type(target, stored);
  draw.set_type(source, draw.chance("fp8 input", 8) ? stored : draw.act());
}

double draw_put_scale(Draw& draw, std::string_view scale) {
  Random& random = draw.random();
  double value = random.uniform(0.01, 0.1);
  if (!draw.production()) {
    // Small odd integers put quotients on ties, where the ways of dividing part.
    value = random.pick({1.0, value, std::exp2(random.uniform(-8, 8)),
                         static_cast<double>(2 * random.between(1, 31) + 1),
                         power_of_two(static_cast<int>(random.between(-8, 8))),
                         std::exp2(random.uniform(-100, 100))});
  }
  draw.values(scale, [&] { return value; });
  return draw.include(scale) ? value : 1;
}

}  // namespace tightlane
