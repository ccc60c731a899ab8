#include <fmt/core.h>

#include "reference/math/fp8.h"
#include "reference/math/sampling_bounds.h"
#include "reference/scalars.h"

namespace tightlane {
namespace {

constexpr double kLargestCode = format_of(DType::kE4m3fn).largest;
constexpr double kDefaultEps = 1e-10F;
constexpr double kUe8m0Floor = 1e-10F;
constexpr double kDivisionSlack = 0x1p-21;
constexpr double kLogarithmSlack = 0x1p-18;

constexpr const char* kDefinition = R"(For each group of `group_size` consecutive elements of a row:

    s = max(max |x|, eps) / 448        out = x / s, clamped to 448 in size and rounded to e4m3fn

`eps` is 1e-10 if absent. With `scale_ue8m0`, s is first raised to `ue8m0_floor` and then to the
next power of two. `scales` holds s. A NaN or an infinity leaves its own group's codes and scale
unspecified.

s must be within a relative 2^-21. A power of two is exact, but where the unrounded s is within
2^-18 of one without equalling it, that power and the next both pass. Codes are exact given the
kernel's own s, with ties to even; unless s is a power of two, either neighbour passes within a
relative 2^-21 of a tie.

A group's results depend on that group alone.

Invalid: `group_size` below 1 or not dividing D; `eps` outside [1e-30, 1].)";

Schema schema() {
  return {.name = "group_fp8_quantize",
          .summary = "Converts to FP8 with a scale found for each group of each token.",
          .definition = kDefinition,
          .axes = {{"T", "token", AxisRole::kRequest}, {"D", "channel"}, {"N", "group"}},
          .parameters = {in("x", kAct, {"T", "D"}), scalar("group_size", Kind::kInteger),
                         scalar("eps", Kind::kReal).optional(),
                         scalar("scale_ue8m0", Kind::kFlag).optional(),
                         out("out", DType::kE4m3fn, {"T", "D"}), out("scales", kF32, {"T", "N"})},
          .conventions = {{"ue8m0_floor",
                           {"1e-10", "none"},
                           "The least scale before it is raised to a power of two."},
                          fp8_overflow_convention()}};
}

std::string rejection(const BoundCall& call) {
  const std::int64_t size = call->integer("group_size");
  if (size < 1 || call.size("D") % size != 0 || call.size("D") / size != call.size("N")) {
    return fmt::format("group_size is {}, but x has {} channels and scales {} groups", size,
                       call.size("D"), call.size("N"));
  }
  const double eps = scalar_or(call.call(), "eps", kDefaultEps);
  return Range{1e-30, 1}.in_float32().holds(eps)
             ? ""
             : fmt::format("eps is {}, outside [1e-30, 1]", eps);
}

bool is_power_of_two(double value) { return value == power_of_two(std::ilogb(value)); }

// The power of two that is owed for `scale`: the kernel's own, if it may be.
double power_for(double scale, double kernels) {
  if (is_power_of_two(scale)) return scale;
  const double above = power_of_two(std::ilogb(scale) + 1);
  if (kernels == above / 2 && scale <= kernels * (1 + kLogarithmSlack)) return kernels;
  if (kernels == above * 2 && scale >= above * (1 - kLogarithmSlack)) return kernels;
  return above;
}

void reference(Request& request) {
  const Row x = request["x"].row();
  const Eigen::Index size = request.call().integer("group_size");
  const double eps = scalar_or(request.call(), "eps", kDefaultEps);
  const bool ue8m0 = scalar_or(request.call(), "scale_ue8m0", false);
  const double floor = request.convention("ue8m0_floor") == "none" ? 0 : kUe8m0Floor;
  const Row kernels = request["scales"].observed().value_or(Row::Zero(request.size("N")));

  Row scales = Row::Zero(kernels.size());
  Row scale_errors = Row::Constant(kernels.size(), kInfinity);
  Row quotients = Row::Zero(x.size());
  Row errors = Row::Constant(x.size(), kInfinity);
  for (Eigen::Index group = 0; group < scales.size(); ++group) {
    const auto values = x.segment(group * size, size);
    if (!values.allFinite()) continue;
    double scale = std::max(values.abs().maxCoeff(), eps) / kLargestCode;
    if (ue8m0) scale = power_for(std::max(scale, floor), kernels[group]);
    scales[group] = scale;
    scale_errors[group] = ue8m0 ? 0 : kDivisionSlack * scale;

    // A scale that is far off is the finding, and no basis for the codes.
    if (std::abs(kernels[group] - scale) <= 2 * scale_errors[group]) scale = kernels[group];
    auto quotient = quotients.segment(group * size, size);
    quotient = (values / scale).min(kLargestCode).max(-kLargestCode);
    errors.segment(group * size, size) =
        (is_power_of_two(scale) ? 0 : kDivisionSlack) * quotient.abs();
  }
  request["scales"].expect(scales, scale_errors);
  request["out"].expect(quotients, errors);
}

// Each group's scale is a power of two, and its other quotients are codes or ties between codes.
void draw_ties(Draw& draw, std::int64_t group_size) {
  Random& random = draw.random();
  double scale = 1;
  std::int64_t element = 0;
  std::int64_t largest_at = 0;
  draw.values("x", [&] {
    const std::int64_t position = element++ % group_size;
    if (position == 0) {
      scale = std::exp2(random.between(-8, 6));
      largest_at = random.below(group_size);
    }
    const double tie = std::ldexp(random.between(0, 31), static_cast<int>(random.between(-10, 3)));
    return random.pick({-scale, scale}) * (position == largest_at ? kLargestCode : tie);
  });
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t group_size = draw.size("group_size", 1, 9000);
  draw.set_size("D", group_size * draw.size("N", 1, 150));
  draw.requests(300);
  draw.set("group_size", group_size);
  if (draw.include("eps")) {
    const double eps = random.pick({1e-30, 1e-10, 1e-4, 1.0, std::exp2(random.uniform(-99, 0))});
    draw.set("eps", round_to(format_of(DType::kFloat32), eps));
  }
  if (draw.chance("ties", 4)) return draw_ties(draw, group_size);
  draw.data("x", draw.chance("any scale", 3) ? std::exp2(random.uniform(-40, 14)) : 1);
}

Production deepseek(const char* name, std::int64_t groups, std::int64_t tokens, bool ue8m0) {
  Production shape{name, tokens, {{"group_size", 128}, {"N", groups}}};
  if (ue8m0) shape.pins.emplace_back("scale_ue8m0", 1);
  return shape;
}

}  // namespace

Op group_fp8_quantize_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {deepseek("DeepSeek-V3", 56, 8192, false),
                         deepseek("DeepSeek-V3 expert, ue8m0", 16, 16384, true)}};
}

}  // namespace tightlane
