#include "reference/math/delta_rule.h"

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

// NaN does not count: it is a value, which must reach the output.
bool overflows(const Row& terms, const Rounding& rounding) {
  return (terms.abs() > rounding.largest).any();
}

double length(const Row& row) { return row.matrix().norm(); }

bool is_transposed(const Request& request) { return request.convention("state_layout") == "kv"; }

}  // namespace

Table read_state(Request& request, const Part& part) {
  Table state = part.table();
  if (is_transposed(request)) state.transposeInPlace();
  return state;
}

DeltaHead::DeltaHead(Request& request, std::int64_t head, Table state)
    : request_(request), head_(head), state_(std::move(state)) {
  const double flushed = request.accumulator().underflow * std::sqrt(state_.cols());
  error_ =
      state_.isInf().rowwise().any().select(kInfinity, Column::Constant(state_.rows(), flushed));
}

DeltaHead::Inexact DeltaHead::activated(const Part& part) const {
  const Row z = part.row();
  const Rounding& fine = request_.accumulator();
  const Rounding& handed_on = request_.intermediate();
  Inexact result{z, Row::Constant(z.size(), fine.underflow)};
  if (request_.has("activation") && request_.call().text("activation") == "silu") {
    result.value *= z.unaryExpr(&sigmoid);
    result.error = result.value.abs() * (exponential_error(z.min(0), fine) + handed_on.after(2)) +
                   (1 + z.abs()) * 4 * handed_on.underflow;
  }
  result.error = z.isInf().select(kInfinity, result.error);
  return result;
}

DeltaHead::Inexact DeltaHead::unit(const Part& part) const {
  Inexact z = activated(part);
  if (!request_.call().flag("qk_l2norm")) return z;
  const Rounding& fine = request_.accumulator();
  const Rounding& handed_on = request_.intermediate();
  const double squares = z.value.square().sum();
  const double norm = std::sqrt(squares + kNormEpsilon);
  const auto channels = static_cast<double>(z.value.size());
  // The squares, their sum with the epsilon, and its root may each be handed on.
  const double norm_error = length(z.error) / norm + fine.after(channels / 2 + 6) +
                            handed_on.after(3) +
                            (channels + 2) * handed_on.underflow / (norm * norm);
  z.value /= norm;
  z.error =
      z.error / norm + z.value.abs() * (norm_error + handed_on.relative) + handed_on.underflow;
  if (squares > handed_on.largest / 2) z.error.setConstant(kInfinity);
  return z;
}

// e^gamma for each key channel.
DeltaHead::Inexact DeltaHead::decay(std::int64_t token) const {
  const Rounding& fine = request_.accumulator();
  const Rounding& handed_on = request_.intermediate();
  Row gamma = request_["g"][token][head_].row();
  Row gamma_error = Row::Zero(gamma.size());
  bool overflow = false;
  if (request_.has("A_log")) {
    const Row log_rate = request_["A_log"][head_].row();
    const double rate = std::exp(log_rate[0]);
    const double rate_error = rate * exponential_error(log_rate, fine)[0] + fine.underflow;
    Row z = gamma;
    if (request_.has("dt_bias")) z += request_["dt_bias"][head_].row();
    const Row z_error = z.abs() * handed_on.relative + 2 * fine.underflow;
    overflow = rate > fine.largest / 2 || overflows(z, handed_on);
    if (request_.has("lower_bound")) {
      const double lower_bound = request_.call().real("lower_bound");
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
    gamma_error += handed_on.after(2) * gamma.abs();
  }
  const Row value = gamma.unaryExpr(&exponential);
  const Row most = (gamma + gamma_error).unaryExpr(&exponential);
  Row error = most - value + most * (exponential_error(gamma, fine) + handed_on.relative) +
              handed_on.underflow;
  if (overflow || overflows(most, handed_on)) error.setConstant(kInfinity);
  const Eigen::Index copies = state_.cols() / value.size();
  return {value.replicate(1, copies), error.replicate(1, copies)};
}

DeltaHead::Inexact DeltaHead::write_strength(std::int64_t token) const {
  const Part part = request_["beta"][token][head_];
  const Rounding& fine = request_.accumulator();
  const Row z = part.row();
  if (!request_.has("A_log"))
    return {z, z.isInf().select(kInfinity, Row::Constant(1, fine.underflow))};
  Inexact beta{z.unaryExpr(&sigmoid), {}};
  beta.error = beta.value * exponential_error(z.min(0), fine) + 4 * fine.underflow;
  if (request_.convention("beta_rounding") == "act") {
    // Within that error the kernel may land on either side of a tie.
    const auto rounded = [&](double value) { return round_to(format_of(part.dtype()), value); };
    const Row spread =
        (beta.value + beta.error).unaryExpr(rounded) - (beta.value - beta.error).unaryExpr(rounded);
    beta = {beta.value.unaryExpr(rounded), spread + fine.underflow};
  }
  return beta;
}

//     M <- M diag(decay);   d = beta (v - M k);   M <- M + d k^T
void DeltaHead::update(const Inexact& decay, const Inexact& beta, const Inexact& k,
                       const Inexact& v) {
  const Rounding& fine = request_.accumulator();
  const auto channels = static_cast<double>(state_.cols());
  const double underflow = 2 * fine.underflow * channels;
  const double strength = beta.value[0];
  const double strength_most = std::abs(strength) + beta.error[0];
  const double k_most = length(k.value) + length(k.error);
  // What is already lost stays lost, whatever NaN the arithmetic below makes of it.
  const bool all_lost =
      decay.error.isInf().any() || k.error.isInf().any() || beta.error.isInf().any();
  const Eigen::Array<bool, Eigen::Dynamic, 1> lost = error_.isInf() || v.error.transpose().isInf();

  const Row decay_slack = decay.error + fine.relative * decay.value;
  error_ = error_ * (decay.value + decay.error).maxCoeff() + underflow +
           (state_.rowwise() * decay_slack).matrix().rowwise().norm().array();
  state_.rowwise() *= decay.value;

  const Row k_slack = k.error + fine.after(channels + 2) * (k.value.abs() + k.error);
  const Column held = state_.matrix() * k.value.matrix().transpose();
  const Column held_error =
      (state_.abs().matrix() * k_slack.matrix().transpose()).array() + underflow;
  const Column surprise = v.value.transpose() - held;
  const Column d = strength * surprise;
  const Column terms = v.value.transpose().abs() + held.abs();
  const Column d_error =
      strength_most * (v.error.transpose() + held_error + fine.after(3) * terms) +
      beta.error[0] * surprise.abs() + underflow;
  const Column decayed_length = state_.matrix().rowwise().norm();
  reach_ = decayed_length + d.abs() * k_most;
  state_.matrix() += d.matrix() * k.value.matrix();

  // The old error passes through I - beta k k^T, as far as the kernel's beta and k are those.
  const double gain = std::max(1.0, std::abs(1 - strength * k.value.square().sum())) +
                      (beta.error[0] * k_most + 2 * strength_most * length(k_slack)) * k_most;
  const Column largest_term =
      reach_.max((terms + decayed_length * k_most) * std::max(1.0, strength_most));
  error_ = error_ * gain + d_error * k_most + d.abs() * length(k.error) + fine.after(3) * reach_ +
           underflow;
  error_ = (lost || largest_term + error_ > fine.largest / 2).select(kInfinity, error_);
  if (all_lost) error_.setConstant(kInfinity);
  for (Eigen::Index row = 0; row < state_.rows(); ++row) {
    if (std::isinf(error_[row])) state_.row(row).setZero();
  }
}

//     o = scale M q
void DeltaHead::expect_output(const Inexact& q, const Part& out) const {
  const Rounding& fine = request_.accumulator();
  const Rounding& handed_on = request_.intermediate();
  const double scale = request_.call().real("scale");
  const auto channels = static_cast<double>(state_.cols());
  const Row q_slack = q.error + handed_on.relative * q.value.abs() + handed_on.underflow / scale;
  const double q_most = length(q.value) + length(q_slack);
  const Column value = scale * (state_.matrix() * q.value.matrix().transpose());
  const Column error = scale * (error_ * q_most + fine.after(channels + 4) * reach_ * q_most +
                                (state_.abs().matrix() * q_slack.matrix().transpose()).array()) +
                       2 * fine.underflow * channels * (1 + scale);
  const bool all_lost = q.error.isInf().any() || overflows(scale * q.value, handed_on);
  const Eigen::Array<bool, Eigen::Dynamic, 1> lost =
      error_.isInf() || reach_ * q_most * std::max(1.0, scale) > fine.largest / 2;
  if (all_lost) return out.leave_unspecified();
  out.expect(Row(lost.select(0, value).transpose()),
             Row(lost.select(kInfinity, error).transpose()));
}

void DeltaHead::step(std::int64_t token, const Part& out) {
  const std::int64_t key_head = head_ / (request_.size("HV") / request_.size("H"));
  // Named, so that the reads have one order.
  const Inexact gate = decay(token);
  const Inexact beta = write_strength(token);
  const Inexact k = unit(request_["k"][token][key_head]);
  const Inexact v = activated(request_["v"][token][head_]);
  update(gate, beta, k, v);
  expect_output(unit(request_["q"][token][key_head]), out);
}

void DeltaHead::expect_state(const Part& part) const {
  const Table error = error_.replicate(1, state_.cols());
  if (is_transposed(request_))
    return part.expect(Table(state_.transpose()), Table(error.transpose()));
  part.expect(state_, error);
}

}  // namespace tightlane
