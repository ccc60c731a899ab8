#include "reference/math/lse.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

namespace tightlane {
namespace {

constexpr double kLargestNeg5e4 = -4.9e4;

}  // namespace

Convention lse_base_convention() {
  return {"lse_base", {"e", "2"}, "An lse is ln Z, or log2 Z. Z is the same in both."};
}

Convention lse_by_head_convention(std::vector<std::string> tensors) {
  return {"lse_layout",
          {"TH", "HT"},
          "An lse tensor ends in [T, H], or in [H, T].",
          std::move(tensors)};
}

Convention lse_by_request_convention() {
  return {"lse_layout",
          {"TH", "BHQ"},
          "`lse` is [T, H], or [B, H, Q] with row b * Q + i at [b, h, i]: every request then has Q "
          "rows, and T = B * Q."};
}

Convention lse_empty_convention(std::vector<std::string> markers) {
  return {"lse_empty", std::move(markers),
          "The lse of a row with Z = 0, in either base: `neg_inf` is -inf, `pos_inf` is +inf, "
          "`neg_1e30` is -1e30, and `neg_5e4` is anything up to -4.9e4."};
}

void arrange_lse(Contract& contract) {
  if (contract.convention("lse_layout") != "BHQ") return;
  Schema& schema = contract.schema;
  if (schema.axis_index("B") < 0) {
    schema.axes.push_back({.name = "B", .noun = "sequence", .may_be_empty = true});
  }
  schema.axes.push_back({.name = "Q", .noun = "query row", .may_be_empty = true});
  std::ranges::find(schema.parameters, "lse", &Parameter::name)->extents = {"B", "H", "Q"};
}

std::string broken_lse_shape(const BoundCall& bound) {
  if (bound.convention("lse_layout") != "BHQ" || !bound->has("lse")) return {};
  const std::int64_t rows = bound.size("B") * bound.size("Q");
  if (rows == bound.size("T")) return {};
  return fmt::format("lse has {} rows, but q has {}", rows, bound.size("T"));
}

void set_lse_shape(Draw& draw, std::int64_t requests, std::int64_t rows) {
  draw.set_size("B", requests);
  draw.set_size("Q", rows);
}

double lse_unit(std::string_view lse_base) { return lse_base == "2" ? std::numbers::ln2 : 1; }

double empty_lse(std::string_view lse_empty) {
  if (lse_empty == "neg_1e30") return -1e30F;
  if (lse_empty == "neg_5e4") return -5e4;
  return lse_empty == "pos_inf" ? kInfinity : -kInfinity;
}

bool is_empty_lse(std::string_view lse_empty, double lse) {
  if (lse_empty == "neg_5e4") return lse <= kLargestNeg5e4;
  return lse == -kInfinity || lse == empty_lse(lse_empty);
}

Part lse_of(Request& request, std::int64_t token, std::int64_t head) {
  const std::string_view layout = request.convention("lse_layout");
  const bool is_packed = request.bound().schema().axis_with(AxisRole::kToken) != nullptr;
  if (layout == "BHQ") {
    const std::int64_t row = is_packed ? request.first_token() + token : request.index();
    return request.whole("lse")[row / request.size("Q")][head][row % request.size("Q")];
  }
  const Part own = request["lse"];
  if (!is_packed) return own[head];
  return layout == "HT" ? own[head][token] : own[token][head];
}

void expect_lse(const Request& request, const Part& cell, double lse, double error) {
  const auto one = [](double number) { return Row::Constant(1, number).eval(); };
  if (!(error < kInfinity)) return cell.leave_unspecified();
  if (lse > -kInfinity) {
    const double unit = lse_unit(request.convention("lse_base"));
    return cell.expect(one(lse / unit), one(error / unit));
  }
  const std::string_view marker = request.convention("lse_empty");
  const double value = empty_lse(marker);
  // An interval around an infinity would admit NaN, which is what a division by Z = 0 leaves.
  if (marker != "neg_5e4") return cell.expect_code(encode(cell.dtype(), value));
  const double down_to_infinity = 2 * format_of(cell.dtype()).largest;
  cell.expect(one(value), one(down_to_infinity), one(kLargestNeg5e4 - value));
}

}  // namespace tightlane
