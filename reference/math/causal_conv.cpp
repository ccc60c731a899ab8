#include "reference/math/causal_conv.h"

#include <fmt/core.h>

namespace tightlane {
namespace {

// Applies silu to `z`, and carries its error through.
void activate(Row& z, Row& error, const Request& request) {
  const Rounding& handed_on = request.intermediate();
  const Row gate = z.unaryExpr([](double value) { return 1 / (1 + std::exp(-value)); });
  // |silu'| is below both 1.1 and sigmoid(z) (1 + |z|), and the sigmoid grows by at most e^error.
  const Row near_slope = gate * (1 + 2 * error) * (1 + z.abs() + error);
  const Row slope = (error < 1).select(near_slope.min(1.1), 1.1);
  // A fast exponential rounds its argument as it changes base.
  const Row relative =
      (8 + 2 * (error - z).max(0).min(128)) * request.accumulator().relative + handed_on.after(2);
  const Row carried = slope * error;
  error = carried + ((z * gate).abs() + carried) * relative +
          (1 + z.abs() + error) * 4 * handed_on.underflow;
  z *= gate;
}

}  // namespace

Convention conv_pad_output_convention() {
  Convention convention = pad_output_convention();
  convention.values.emplace_back("passthrough");
  convention.meaning =
      "Pad rows become zero, keep their bits, are computed from a zero state, hold anything (as "
      "where a wrapper allocates its result), or are a copy of x.";
  return convention;
}

std::string broken_conv_width(const BoundCall& call) {
  const std::int64_t width = call.size("H") + 1;
  return width >= 2 && width <= 4 ? "" : fmt::format("weight has {} taps, not 2, 3 or 4", width);
}

bool expect_conv_pad_rows(Request& request) {
  if (!request.padded()) return false;
  const std::string_view rule = request.convention("pad_output");
  if (rule == "zero") request["out"].expect_zero();
  if (rule == "unspecified") request["out"].leave_unspecified();
  if (rule == "passthrough") request["out"].expect_codes(request["x"].codes());
  return rule != "zero_state" || request.is_tail();
}

ConvWindow::ConvWindow(Request& request, bool has_history)
    : request_(request),
      weight_(request["weight"].table().transpose()),
      bias_(request.has("bias") ? request["bias"].row() : Row::Zero(weight_.cols())),
      window_(Table::Zero(weight_.rows(), weight_.cols())),
      history_(Codes::Zero(request.size("D") * request.size("H"))) {
  if (!has_history) return;
  window_.bottomRows(request.size("H")) = request["conv_state"].table().transpose();
  history_ = request["conv_state"].codes();
}

void ConvWindow::step(std::int64_t token) {
  const Eigen::Index past = window_.rows() - 1;
  const Part x = request_["x"][token];
  for (Eigen::Index tap = 0; tap < past; ++tap) window_.row(tap) = window_.row(tap + 1);
  window_.row(past) = x.row();
  expect_output(request_["out"][token]);

  const Codes newest = x.codes();
  for (Eigen::Index channel = 0; channel < newest.size(); ++channel) {
    Code* columns = &history_[channel * past];
    for (Eigen::Index column = 1; column < past; ++column) columns[column - 1] = columns[column];
    columns[past - 1] = newest[channel];
  }
}

//     out[c] = activation(bias[c] + sum over j of weight[c, j] * window[j, c])
void ConvWindow::expect_output(const Part& out) const {
  const Rounding& rounding = request_.intermediate();
  const auto finite_size = [](const Row& term) -> Row {
    return (term.abs() < kInfinity).select(term.abs(), 0);
  };
  Row sum = bias_;
  Row magnitude = finite_size(bias_);  // The terms can cancel, so the bound follows their sizes.
  Row factors = Row::Ones(sum.size());
  for (Eigen::Index tap = 0; tap < window_.rows(); ++tap) {
    const Row term = weight_.row(tap) * window_.row(tap);
    sum += term;
    magnitude += finite_size(term);
    factors += weight_.row(tap).abs() + window_.row(tap).abs();
  }
  const auto taps = static_cast<double>(window_.rows());
  const Row rounded = rounding.after(taps + 1) * magnitude;
  const Eigen::Array<bool, 1, Eigen::Dynamic> overflows =
      magnitude + rounded > rounding.largest && !sum.isNaN();
  // A flushed denormal factor loses its whole product.
  Row error = rounded + 2 * taps * rounding.underflow + request_.accumulator().underflow * factors;
  if (request_.call().text("activation") == "silu") activate(sum, error, request_);
  error = (sum.abs() < kInfinity).select(error, 0);
  out.expect(Row(overflows.select(0, sum)), Row(overflows.select(kInfinity, error)));
}

void draw_conv_sizes(Draw& draw) {
  draw.size("D", 1, 1100);
  const Pin* pinned = draw.pin("H");
  draw.constant("H", pinned != nullptr ? pinned->number : draw.random().pick({1, 2, 3, 3}));
}

void draw_conv_data(Draw& draw) {
  const int fills = draw.chance("any magnitude", 8) ? kAllFills : kModerateFills;
  // Past 88 a plain exponential overflows.
  const double scale = draw.chance("large inputs", 8) ? draw.random().pick({8, 64}) : 1;
  draw.data("x", scale, fills);
  draw.data("conv_state", scale, fills);
  draw.data("weight", 1, fills);
  draw.data("bias", 1, fills);
}

Production conv_model(std::string name, std::int64_t channels, std::int64_t requests,
                      std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"D", channels}, {"H", 3}, {"activation", "silu"}});
  return {std::move(name), requests, std::move(pins)};
}

}  // namespace tightlane
