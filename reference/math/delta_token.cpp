#include "reference/math/delta_token.h"

namespace tightlane {
namespace {

constexpr double kNormEpsilon = 1e-6;

// The standard library's functions keep NaN and infinities as the definition has them.
double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }
double softplus(double z) { return z > 40 ? z : std::log1p(std::exp(z)); }
double exponential(double z) { return std::exp(z); }

// Relative, for a function built on a fast exponential, whose argument rounds as it changes base.
Row exponential_error(const Row& z, const Rounding& rounding) {
  return (8 + 2 * z.abs().min(128)) * rounding.relative;
}

Inexact activated(const Request& request, const Part& part) {
  const Row z = part.row();
  const Rounding& fine = request.accumulator();
  const Rounding& handed_on = request.intermediate();
  Inexact result{z, Row::Constant(z.size(), fine.underflow)};
  if (request.has("activation") && request.call().text("activation") == "silu") {
    result.value *= z.unaryExpr(&sigmoid);
    result.error = result.value.abs() * (exponential_error(z.min(0), fine) + handed_on.after(2)) +
                   (1 + z.abs()) * 4 * handed_on.underflow;
  }
  result.error = z.isInf().select(kInfinity, result.error);
  return result;
}

// z / sqrt(share * sum(z^2) + epsilon)
Inexact normalised(const Request& request, Inexact z, double share, double epsilon) {
  const Rounding& fine = request.accumulator();
  const Rounding& handed_on = request.intermediate();
  const double squares = z.value.square().sum();
  const double norm = std::sqrt(share * squares + epsilon);
  const double norm_shift = std::sqrt(share) * length(z.error);
  const double least_norm = std::max(norm - norm_shift, std::sqrt(epsilon));
  const auto channels = static_cast<double>(z.value.size());
  // The squares, their sum with the epsilon, and its root may each be handed on.
  const double norm_error = norm_shift / least_norm + fine.after(channels / 2 + 6) +
                            handed_on.after(3) +
                            (channels + 2) * handed_on.underflow / (least_norm * least_norm);
  const bool overflow = squares + z.error.square().sum() + epsilon > handed_on.largest / 4;
  z.value /= norm;
  z.error = z.error / least_norm + z.value.abs() * (norm_error + handed_on.relative) +
            handed_on.underflow;
  if (overflow) z.error.setConstant(kInfinity);
  return z;
}

Inexact unit(const Request& request, const Inexact& z) {
  return request.call().flag("qk_l2norm") ? normalised(request, z, 1, kNormEpsilon) : z;
}

Inexact log_decay(Request& request, std::int64_t head, const Part& g) {
  const Rounding& fine = request.accumulator();
  const Rounding& handed_on = request.intermediate();
  Row gamma = g.row();
  Row gamma_error = Row::Constant(gamma.size(), fine.underflow);
  bool overflow = false;
  if (request.has("A_log")) {
    const Row log_rate = request["A_log"][head].row();
    const double rate = std::exp(log_rate[0]);
    const double rate_error = rate * exponential_error(log_rate, fine)[0] + fine.underflow;
    Row z = gamma;
    if (request.has("dt_bias")) z += request["dt_bias"][head].row();
    const Row z_error = z.abs() * handed_on.relative + 2 * fine.underflow;
    overflow = rate > fine.largest / 2 || overflows(z, handed_on);
    if (request.has("lower_bound")) {
      const double lower_bound = request.call().real("lower_bound");
      const Row y = rate * z;
      const Row y_error = rate * z_error + rate_error * z.abs() + handed_on.relative * y.abs();
      gamma = lower_bound * y.unaryExpr(&sigmoid);
      // The sigmoid is steepest at the point of the interval that is nearest 0.
      const Row slope = (y_error - y.abs()).min(0).unaryExpr(&exponential).min(0.25);
      gamma_error = -lower_bound * (slope * y_error + handed_on.underflow) +
                    gamma.abs() * exponential_error(y.min(0), fine);
    } else {
      const Row soft = z.unaryExpr(&softplus);
      // Formed as ln(1 + e^z), it errs absolutely; a fast logarithm does so by 2^-21 near 1.
      const Row soft_error = (z + z_error).unaryExpr(&sigmoid) * z_error +
                             fine.after(8) * (1 + 2 * soft) + handed_on.underflow;
      gamma = -rate * soft;
      gamma_error = (rate + rate_error) * soft_error + rate_error * soft;
    }
    gamma_error += handed_on.after(2) * gamma.abs() + handed_on.underflow;
  }
  if (overflow) gamma_error.setConstant(kInfinity);
  return {gamma, gamma_error};
}

Inexact write_strength(const Request& request, const Part& part) {
  const Rounding& fine = request.accumulator();
  const Row z = part.row();
  if (!request.has("A_log")) return loaded(request, z);
  Inexact beta{z.unaryExpr(&sigmoid), {}};
  beta.error = beta.value * exponential_error(z.min(0), fine) + 4 * fine.underflow;
  if (request.convention("beta_rounding") == "act") {
    // Within that error the kernel may land on either side of a tie.
    const auto rounded = [&](double value) { return round_to(format_of(part.dtype()), value); };
    const Row spread =
        (beta.value + beta.error).unaryExpr(rounded) - (beta.value - beta.error).unaryExpr(rounded);
    beta = {beta.value.unaryExpr(rounded), spread + fine.underflow};
  }
  return beta;
}

constexpr std::int64_t kOnlyRow = -1;

}  // namespace

void Inexact::expect_in(const Part& part) const {
  part.expect(Row(error.isInf().select(0, value)), error);
}

DeltaToken::DeltaToken(Request& request, std::int64_t head, std::int64_t token)
    : scale(request.call().real("scale")) {
  const auto row = [&](std::string_view name) {
    return token == kOnlyRow ? request[name] : request[name][token];
  };
  const std::int64_t key_head = key_head_of(request, head);
  gamma = log_decay(request, head, row("g")[head]);
  beta = write_strength(request, row("beta")[head]);
  activated_k = activated(request, row("k")[key_head]);
  k = unit(request, activated_k);
  v = activated(request, row("v")[head]);
  q = unit(request, activated(request, row("q")[key_head]));
}

DeltaToken::DeltaToken(Request& request, std::int64_t head) : DeltaToken(request, head, kOnlyRow) {}

std::int64_t key_head_of(const Request& request, std::int64_t head) {
  return head / (request.size("HV") / request.size("H"));
}

bool leads_key_head(const Request& request, std::int64_t head) {
  return head % (request.size("HV") / request.size("H")) == 0;
}

Inexact loaded(const Request& request, const Row& values) {
  const Row flushed = Row::Constant(values.size(), request.accumulator().underflow);
  return {values, values.isInf().select(kInfinity, flushed)};
}

Inexact decay_of(const Inexact& gamma, Eigen::Index channels, const Rounding& fine,
                 const Rounding& handed_on) {
  const Row value = gamma.value.unaryExpr(&exponential);
  const Row most = (gamma.value + gamma.error).unaryExpr(&exponential);
  Row error = most - value + most * (exponential_error(gamma.value, fine) + handed_on.relative) +
              handed_on.underflow;
  if (gamma.error.isInf().any() || overflows(most, handed_on)) error.setConstant(kInfinity);
  const Eigen::Index copies = channels / value.size();
  return {value.replicate(1, copies), error.replicate(1, copies)};
}

Inexact gated_norm(Request& request, const Inexact& output, const Row& gate) {
  const Rounding& handed_on = request.intermediate();
  const Inexact z = normalised(request, output, 1 / static_cast<double>(gate.size()),
                               request.call().real("norm_eps"));
  const Row weight = request["norm_weight"].row();
  const Row factor = weight * gate.unaryExpr(&sigmoid);
  const Row most = z.value.abs() + z.error;
  const Row relative = exponential_error(gate.min(0), request.accumulator()) + handed_on.after(4);
  const Row largest_term = (1 + most) * (1 + weight.abs());
  const Row error =
      factor.abs() * (z.error + most * relative) + 4 * handed_on.underflow * largest_term;
  return {z.value * factor,
          (z.error.isInf() || largest_term > handed_on.largest / 2).select(kInfinity, error)};
}

}  // namespace tightlane
