#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"
#include "reference/scalars.h"

namespace tightlane {
namespace {

constexpr double kLargestSum = 1e17;

constexpr const char* kDefinition = R"(With s = `x` + `residual`, or `x` alone:

    out = s / sqrt(mean(s^2) + eps) * (weight_offset + weight)

`residual` becomes s, added in float32 and rounded to its dtype, and is compared exactly, but
for a flush to zero below 2^-126.
`weight_offset` is 0 if absent. A zero row gives 0, and a NaN in s makes its row of `out` NaN. A row
of `out` is unspecified if s holds an infinity, overflows the dtype or exceeds 1e17 in size, and a
column is if its weight is not finite.

A token owns its row of `x`, `residual` and `out`. `out` may be the same buffer as `x`.

Invalid: no channel; `eps` not finite and above 0; `weight_offset` other than 0 or 1.)";

Schema schema() {
  return {
      .name = "rms_norm",
      .summary = "Root-mean-square normalisation, optionally fused with the residual add.",
      .definition = kDefinition,
      .axes = {{"T", "token", AxisRole::kRequest}, {"D", "channel"}},
      .parameters = {in("x", kAct, {"T", "D"}), in("weight", kAct, {"D"}),
                     scalar("eps", Kind::kReal), scalar("weight_offset", Kind::kReal).optional(),
                     inout("residual", kAct, {"T", "D"}).optional(),
                     out("out", kAct, {"T", "D"}).may_overwrite("x")},
      .conventions = {{"residual_sum",
                       {"unrounded", "rounded"},
                       "The norm reads the float32 sum, or the `residual` that was stored."}}};
}

std::string rejection(const BoundCall& call) {
  if (call.size("D") < 1) return "x has no channel";
  if (const double eps = call->real("eps"); !(eps > 0 && eps < kInfinity)) {
    return fmt::format("eps is {}, not finite and above 0", eps);
  }
  const double offset = scalar_or(call.call(), "weight_offset", 0.0);
  return offset == 0 || offset == 1 ? "" : fmt::format("weight_offset is {}, not 0 or 1", offset);
}

Row rounded(const Row& values, DType dtype) {
  return values.unaryExpr([&format = format_of(dtype)](double x) { return round_to(format, x); });
}

Row lost_if_flushed(const Row& values) {
  return (values.abs() < Fates::kLeastUnflushed).select(values.abs(), 0);
}

void reference(Request& request) {
  const Part out = request["out"];
  const Row weight = request["weight"].row() + scalar_or(request.call(), "weight_offset", 0.0);
  Row s = request["x"].row();
  Row stored = s;
  Row flushed = Row::Zero(s.size());
  if (request.has("residual")) {
    const Row residual = request["residual"].row();
    flushed = lost_if_flushed(s) + lost_if_flushed(residual);
    s += residual;
    stored = rounded(rounded(s, DType::kFloat32), out.dtype());
    request["residual"].expect(stored, flushed + lost_if_flushed(s));
    if (request.convention("residual_sum") == "rounded") s = stored;
  }

  const Rounding& sum = request.accumulator();
  const Rounding& normalised = request.intermediate();
  const double squares = s.square().sum();
  if ((s.abs() > kLargestSum || stored.isInf()).any() || squares > sum.largest) {
    return out.leave_unspecified();
  }
  const auto channels = static_cast<double>(s.size());
  const double variance = squares / channels + request.call().real("eps");
  const double scale = 1 / std::sqrt(variance);
  // Each square can underflow, and so can their mean and eps.
  const double lost = 3 * sum.underflow / variance;
  const double scale_error = sum.after(channels / 2 + 12) + (lost < 0.5 ? lost : kInfinity);
  const Row value = s * scale * weight;
  const Row error = (scale_error + normalised.relative * (1 + scale_error)) * value.abs() +
                    (normalised.underflow + flushed.max(sum.underflow) * scale) * weight.abs() +
                    sum.underflow * (1 + s.abs() * scale);
  const auto specified = weight.isFinite();
  const Row bound = (s == 0).select(0, error);
  out.expect(Row(specified.select(value, 0)), Row(specified.select(bound, kInfinity)));
}

void draw(Draw& draw) {
  Random& random = draw.random();
  draw.size("D", 1, 20000);
  draw.requests(300);
  double eps = random.pick({1e-5, 1e-6});
  if (draw.chance("any eps", 3)) eps = std::exp2(random.uniform(random.pick({-100, -10}), 4));
  draw.set("eps", round_to(format_of(DType::kFloat32), eps));
  if (draw.include("weight_offset"))
    draw.set("weight_offset", draw.chance("no offset", 4) ? 0.0 : 1.0);

  // Rows that eps dominates, and rows whose squares overflow half precision.
  const double scale = draw.chance("any scale") ? std::exp2(random.between(-12, 12)) : 1;
  const int fills = draw.chance("any magnitude", 12) ? kAllFills : kModerateFills;
  draw.data("x", scale, fills);
  draw.data("residual", scale, fills);
  draw.data("weight", draw.chance("small weights", 6) ? 0x1p-8 : 1, fills);
}

}  // namespace

Op rms_norm_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {{"Llama-3-8B", 8192, {{"D", 4096}, {"residual", 1}}},
                         {"Gemma-2-9B", 8192, {{"D", 3584}, {"weight_offset", 1}}},
                         {"Qwen3, a head a row", 262144, {{"D", 128}}}}};
}

}  // namespace tightlane
