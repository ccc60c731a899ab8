#include "reference/math/delta_rule.h"

namespace tightlane {
namespace {

bool is_transposed(const Request& request) { return request.convention("state_layout") == "kv"; }

}  // namespace

Table initial_state(Request& request, std::int64_t head, bool is_stored) {
  if (!is_stored) return Table::Zero(request.size("V"), request.size("K"));
  Table state = request["state"][head].table();
  if (is_transposed(request)) state.transposeInPlace();
  return state;
}

DeltaHead::DeltaHead(const Request& request, Table state)
    : fine_(request.accumulator()),
      handed_on_(request.intermediate()),
      factor_(request.factor()),
      state_(std::move(state)) {
  const double flushed = fine_.underflow * std::sqrt(state_.cols());
  error_ =
      state_.isInf().rowwise().any().select(kInfinity, Column::Constant(state_.rows(), flushed));
}

double DeltaHead::underflow() const {
  return 2 * fine_.underflow * static_cast<double>(state_.cols());
}

//     M <- M diag(factor)
void DeltaHead::decay(const Inexact& factor) {
  const Row slack = factor.error + fine_.relative * factor.value;
  error_ = error_ * (factor.value + factor.error).maxCoeff() + underflow() +
           (state_.rowwise() * slack).matrix().rowwise().norm().array();
  state_.rowwise() *= factor.value;
  reach_ = state_.matrix().rowwise().norm();
}

//     M <- M + d k^T
void DeltaHead::add(const Column& d, const Row& k, double k_most) {
  reach_ += d.abs() * k_most;
  for (Eigen::Index row = 0; row < state_.rows(); ++row) state_.row(row) += d[row] * k;
}

// What is already lost stays lost, whatever NaN the arithmetic has made of it.
void DeltaHead::drop(const Lost& lost, const Column& largest_term, bool all_lost) {
  error_ = (lost || largest_term + error_ > fine_.largest / 2).select(kInfinity, error_);
  if (all_lost) error_.setConstant(kInfinity);
  for (Eigen::Index row = 0; row < state_.rows(); ++row) {
    if (std::isinf(error_[row])) state_.row(row).setZero();
  }
}

//     M <- M diag(e^gamma);   d = beta (v - M k);   M <- M + d k^T
Inexact DeltaHead::update(const DeltaToken& token) {
  const Inexact& k = token.k;
  const Inexact& v = token.v;
  const Inexact factor = decay_of(token.gamma, state_.cols(), fine_, handed_on_);
  const auto channels = static_cast<double>(state_.cols());
  const double strength = token.beta.value[0];
  const double strength_error = token.beta.error[0];
  const double strength_most = std::abs(strength) + strength_error;
  const double k_most = length(k.value) + length(k.error);
  const bool all_lost =
      factor.error.isInf().any() || k.error.isInf().any() || std::isinf(strength_error);
  const Lost lost = error_.isInf() || v.error.transpose().isInf();
  decay(factor);

  const Row k_slack = k.error + fine_.after(channels + 2) * (k.value.abs() + k.error);
  const Column held = state_.matrix() * k.value.matrix().transpose();
  const Column held_error =
      (state_.abs().matrix().lazyProduct(k_slack.matrix().transpose())).array() + underflow();
  const Column surprise = v.value.transpose() - held;
  const Column d = strength * surprise;
  const Column terms = v.value.transpose().abs() + held.abs();
  const Column d_error =
      strength_most * (v.error.transpose() + held_error + fine_.after(3) * terms) +
      strength_error * surprise.abs() + underflow();
  const Column d_inherited = strength_most * (k_most + length(k_slack)) * error_;
  const Column largest_term = (terms + reach_ * k_most) * std::max(1.0, strength_most);
  add(d, k.value, k_most);

  // The old error passes through I - beta k k^T, as far as the kernel's beta and k are those.
  const double gain = std::max(1.0, std::abs(1 - strength * k.value.square().sum())) +
                      (strength_error * k_most + 2 * strength_most * length(k_slack)) * k_most;
  error_ = error_ * gain + d_error * k_most + d.abs() * length(k.error) + fine_.after(3) * reach_ +
           underflow();
  drop(lost, reach_.max(largest_term), all_lost);
  return {d.transpose(), error_.isInf().select(kInfinity, d_error + d_inherited).transpose()};
}

void DeltaHead::replay(const Inexact& gamma, const Inexact& d, const Inexact& k,
                       std::int64_t entries) {
  const Inexact factor = decay_of(gamma, state_.cols(), fine_, handed_on_);
  // Both factors may be rounded, one of them after it has been decayed.
  const Row k_error = k.error + factor_.after(3) * k.value.abs() + 2 * handed_on_.underflow;
  const Column d_error = d.error.transpose() + handed_on_.underflow;
  const Column d_size = d.value.transpose().abs();
  const double k_most = length(k.value) + length(k_error);
  const bool all_lost = factor.error.isInf().any() || overflows(k.value, handed_on_);
  const Lost lost = error_.isInf() || d_error.isInf() || d_size > handed_on_.largest;
  decay(factor);
  add(d.value.transpose(), k.value, k_most);
  error_ += d_error * k_most + d_size * length(k_error) +
            fine_.after(static_cast<double>(entries) + 3) * reach_ + underflow();
  drop(lost, reach_, all_lost);
}

//     o = scale M q
Inexact DeltaHead::output(const DeltaToken& token) const {
  const Inexact& q = token.q;
  const double scale = token.scale;
  const auto channels = static_cast<double>(state_.cols());
  const Row q_slack = q.error + handed_on_.relative * q.value.abs() + handed_on_.underflow / scale;
  const double q_most = length(q.value) + length(q_slack);
  const Column value = scale * (state_.matrix() * q.value.matrix().transpose());
  const Column error =
      scale * (error_ * q_most + fine_.after(channels + 4) * reach_ * q_most +
               state_.abs().matrix().lazyProduct(q_slack.matrix().transpose()).array()) +
      underflow() * (1 + scale);
  Lost lost = error_.isInf() || reach_ * q_most * std::max(1.0, scale) > fine_.largest / 2;
  if (q.error.isInf().any() || overflows(scale * q.value, handed_on_)) lost.setConstant(true);
  return {lost.select(0, value).transpose(), lost.select(kInfinity, error).transpose()};
}

void DeltaHead::expect_in(const Request& request, const Part& part) const {
  const Table error = error_.replicate(1, state_.cols());
  if (is_transposed(request))
    return part.expect(Table(state_.transpose()), Table(error.transpose()));
  part.expect(state_, error);
}

}  // namespace tightlane
