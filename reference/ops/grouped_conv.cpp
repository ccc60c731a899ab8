#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
With P = `block_size` and groups of s = C / G channels:

    out[n, c] = sum over a <= min(A - 1, n mod P) of (base[a, c] + delta[n, a, c / s]) * x[n - a, c]

A tap that would leave the block is omitted, not multiplied by zero. A non-finite `delta` of an
omitted tap leaves that group of that row unspecified. Request i owns rows iP to iP + P - 1.

Invalid: P, A or G below 1, C no multiple of G, N no multiple of P. Precondition: `base` is finite.
)";

Schema schema() {
  return {
      .name = "grouped_conv",
      .summary = "A per-token dynamic convolution, causal inside each request's block of rows.",
      .definition = kDefinition,
      .axes = {{"N", "token", AxisRole::kToken}, {"A", "tap"}, {"G", "group"}, {"C", "channel"}},
      .parameters = {in("x", kAct, {"N", "C"}), in("base", kAct, {"A", "C"}),
                     in("delta", kAct, {"N", "A", "G"}),
                     scalar("block_size", Kind::kInteger).as(Role::kBlock, {"N"}),
                     out("out", kAct, {"N", "C"})}};
}

std::string rejection(const BoundCall& call) {
  if (call.size("A") < 1) return "base has no tap";
  if (call.size("G") < 1 || call.size("C") % call.size("G") != 0) {
    return fmt::format("{} groups do not divide {} channels", call.size("G"), call.size("C"));
  }
  return broken_packing(call);
}

std::string precondition(const BoundCall& call) {
  return reals_of(call->tensor("base")).allFinite() ? "" : "base is not finite";
}

//     out[n, c] = sum over a <= n of (base[a, c] + delta[n, a, group of c]) * x[n - a, c]
void reference(Request& request) {
  const Table x = request["x"].table();
  const Table base = request["base"].table();
  const Rounding& rounding = request.intermediate();
  const Eigen::Index group_size = x.cols() / request.size("G");
  for (Eigen::Index token = 0; token < x.rows(); ++token) {
    const Table groups = request["delta"][token].table();
    Row sum = Row::Zero(x.cols());
    Row magnitude = sum;  // The terms can cancel, so the bound follows their sizes.
    Row underflow = sum;
    Row delta(x.cols());
    Eigen::Array<bool, 1, Eigen::Dynamic> unspecified = sum > 0;
    for (Eigen::Index tap = 0; tap < base.rows(); ++tap) {
      for (Eigen::Index group = 0; group < groups.cols(); ++group) {
        delta.segment(group * group_size, group_size) = groups(tap, group);
      }
      const Row weight = base.row(tap).abs() + delta.abs();
      if (tap > token) {
        // A kernel may multiply an omitted tap's weight by a selected zero.
        unspecified = unspecified || !(weight <= rounding.largest);
        continue;
      }
      sum += (base.row(tap) + delta) * x.row(token - tap);
      magnitude += weight * x.row(token - tap).abs();
      underflow += rounding.underflow * (2 + 3 * x.row(token - tap).abs()) +
                   request.accumulator().underflow * weight;
      unspecified = unspecified || (weight > rounding.largest && weight < kInfinity);
    }
    const Row error = rounding.after(static_cast<double>(base.rows()) + 2) * magnitude + underflow;
    unspecified = unspecified || (magnitude + error > rounding.largest && sum.isFinite());
    request["out"][token].expect(Row(unspecified.select(0, sum)),
                                 Row(unspecified.select(kInfinity, error)));
  }
}

void draw(Draw& draw) {
  const std::int64_t group_size = draw.size("group size", 1, 72);
  const std::int64_t block_size = draw.size("block_size", 1, 33);
  draw.set_size("C", group_size * draw.size("G", 1, 130));
  draw.set_size("N", block_size * draw.requests(65));
  draw.size("A", 1, 9);
  draw.set("block_size", block_size);
  const int fills = draw.chance("any magnitude", 8) ? kAllFills : kModerateFills;
  for (const char* name : {"x", "base", "delta"}) draw.data(name, 1, fills);
}

Production dflash(std::int64_t channels, std::int64_t requests) {
  return {fmt::format("DFlash2, {} channels", channels),
          requests,
          {{"group size", 16}, {"G", channels / 16}, {"block_size", 8}, {"A", 2}}};
}

}  // namespace

Op grouped_conv_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {dflash(2048, 1024), dflash(4096, 1024), dflash(5120, 1024)}};
}

}  // namespace tightlane
