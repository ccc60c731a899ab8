#include "reference/math/delta_chunks.h"

namespace tightlane {
namespace {

// On the way from the first state to the next: the state, beta k, its decay, T, their product, d,
// its decay, and the key that d meets.
constexpr double kHandOvers = 8;

// Each row's product with `vector`.
Row times(const TableView& rows, const Row& vector) {
  return rows.matrix().lazyProduct(vector.matrix().transpose()).transpose();
}

// The sum of the first rows, each times its weight.
Row mixed(const Row& weights, const Table& rows) {
  Row sum = Row::Zero(rows.cols());
  for (Eigen::Index row = 0; row < weights.size(); ++row) sum += weights[row] * rows.row(row);
  return sum;
}

}  // namespace

DeltaChunks::DeltaChunks(const Request& request, DeltaHead& head)
    : head_(head),
      fine_(request.accumulator()),
      handed_on_(request.factor()),
      capacity_(std::min<Eigen::Index>(kChunk, request.tokens())),
      keys_(capacity_, head.state().cols()),
      inverse_(Table::Zero(capacity_, capacity_)),
      y_error_(capacity_, head.state().rows()),
      d_error_(capacity_, head.state().rows()) {}

void DeltaChunks::require_in_range(const Row& terms) {
  is_lost_ |= !(terms.abs() <= handed_on_.largest / 2).all();
}

void DeltaChunks::start_chunk() {
  unsigned_ = head_.state().abs();
  undecayed_ = unsigned_.rowwise().sum().transpose();
  require_in_range(unsigned_.colwise().maxCoeff());
  key_lengths_ = 0;
  growth_ = Row::Ones(unsigned_.cols());
  most_growth_ = 1;
}

// Also widens the token's gate.
void DeltaChunks::decay(DeltaToken& token) {
  if (position_ == 0) gate_sum_.setZero(token.gamma.value.size());
  gate_sum_ += token.gamma.value.abs();
  is_lost_ |= !(gate_sum_ < fine_.largest / 2).all();
  token.gamma.error += running_sum_error(gate_sum_, fine_);
  const Inexact factor = decay_of(token.gamma, unsigned_.cols(), fine_, handed_on_);
  const Row most = factor.value + factor.error;
  unsigned_.rowwise() *= most;
  keys_.topRows(position_).rowwise() *= factor.value;
  growth_ = growth_.max(1) * most;
  require_in_range(growth_);
  most_growth_ = std::max(most_growth_, growth_.maxCoeff());
}

// Relative, of a term that passes through a sum over channels, two over tokens and an exponential.
double DeltaChunks::rounding() const {
  const auto additions = static_cast<double>(unsigned_.cols() + 2 * position_);
  return handed_on_.after(kHandOvers) +
         fine_.after(additions + 16 + 2 * std::min(gate_sum_.maxCoeff(), 128.0));
}

// Of each row's product with `vector`. A factor that underflows is lost before any decay applies.
Row DeltaChunks::underflow(const Row& vector) const {
  const auto terms = static_cast<double>(unsigned_.cols() + position_);
  return kHandOvers * handed_on_.underflow * most_growth_ * (1 + vector.abs().maxCoeff()) *
         (undecayed_ + terms);
}

Row DeltaChunks::correction_error(const DeltaToken& token) {
  const Row& k = token.k.value;
  const double beta = token.beta.value[0];
  const Row overlaps = beta * times(keys_.topRows(position_), k);
  Row inverse = -mixed(overlaps, inverse_).head(position_ + 1);
  inverse[position_] = 1;
  inverse_.row(position_).head(position_ + 1) = inverse;
  keys_.row(position_) = k;

  const double strength = std::abs(beta) + token.beta.error[0];
  const Row surprise = token.v.value.abs() + times(unsigned_, k.abs() + token.k.error) +
                       length(k) * head_.error().transpose();
  const Row y = strength * surprise;
  undecayed_ += y;
  y_error_.row(position_) = rounding() * y + (1 + strength) * underflow(k);
  const Row error = mixed(inverse.abs(), y_error_);
  d_error_.row(position_) = error;

  require_in_range(inverse);
  require_in_range(surprise);
  require_in_range(error / rounding());
  // The inverse is itself found by substitution, whose residual grows with |A| |T|.
  const double inverse_share = fine_.after(static_cast<double>(position_)) / rounding();
  return error + inverse_share * mixed(overlaps.abs(), d_error_);
}

Inexact DeltaChunks::step(DeltaToken token) {
  if (position_ == 0) start_chunk();
  decay(token);
  const Row d_error = correction_error(token);
  const Row d = head_.update(token).value.abs();
  const Row k = token.k.value.abs() + token.k.error;
  const Row q = token.scale * (token.q.value.abs() + token.q.error);
  for (Eigen::Index row = 0; row < d.size(); ++row) unsigned_.row(row) += d[row] * k;
  undecayed_ += d * (1 + k.sum());
  key_lengths_ += length(k);

  const Row reach = unsigned_.matrix().rowwise().norm().transpose();
  const double spread = std::sqrt(static_cast<double>(k.size()));
  // The chunk may end here, and what underflows in its last product has had all its decay.
  const Row flushed =
      2 * handed_on_.underflow * most_growth_ * (spread * undecayed_ + key_lengths_);
  head_.widen((d_error * length(k) + fine_.after(2) * reach + flushed).transpose());
  Inexact output = head_.output(token);
  const Row output_terms = times(unsigned_, q);
  output.error += rounding() * output_terms + (1 + token.scale) * underflow(q);

  // No product of two vectors exceeds the square of the longest, whichever token each is from.
  const double longest = std::max({1.0, length(k), length(q) / std::min(token.scale, 1.0)});
  const double strength = std::max(1.0, std::abs(token.beta.value[0]));
  require_in_range(Row::Constant(1, longest * longest * strength * most_growth_));
  require_in_range(reach);
  require_in_range(output_terms / std::min(token.scale, 1.0));
  is_lost_ |= !output.error.isFinite().all();
  position_ = (position_ + 1) % capacity_;
  return output;
}

}  // namespace tightlane
