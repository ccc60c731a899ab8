#include "suites/frequencies.h"

#include <fmt/core.h>

#include <algorithm>

namespace tightlane {

double divergence(double seen, double due) {
  const auto term = [](double p, double q) { return p > 0 ? p * std::log(p / q) : 0; };
  return term(seen, due) + term(1 - seen, 1 - due);
}

void Frequencies::add(const Span& span, std::span<const double> probabilities,
                      std::int64_t outcome) {
  if (outcome < 0 || outcome >= std::ssize(probabilities)) return;  // Its own fate has failed.
  Sample& sample = samples_[Hash().add(std::as_bytes(probabilities)).value()];
  if (sample.draws++ == 0) {
    sample.first = span;
    sample.probabilities.assign(probabilities.begin(), probabilities.end());
    sample.counts.resize(probabilities.size());
  }
  ++sample.counts[outcome];
}

std::optional<Mismatch> Frequencies::first_skew() const {
  for (const auto& [key, sample] : samples_) {
    const auto draws = static_cast<double>(sample.draws);
    const auto support = static_cast<double>(
        std::ranges::count_if(sample.probabilities, [](double p) { return p > 0; }));
    const double cumulative_limit =
        std::sqrt(std::log(2 / kFalseAlarmRate) / (2 * draws)) + kRoundingSlack;
    double seen_so_far = 0;
    double due_so_far = 0;
    for (std::size_t outcome = 0; outcome < sample.counts.size(); ++outcome) {
      const double seen = static_cast<double>(sample.counts[outcome]) / draws;
      const double due = sample.probabilities[outcome];
      seen_so_far += seen;
      due_so_far += due;
      const double nearest_due = std::clamp(seen, due - kRoundingSlack, due + kRoundingSlack);
      const bool is_alone =
          draws * divergence(seen, nearest_due) > std::log(2 * support / kFalseAlarmRate);
      if (!is_alone && std::abs(seen_so_far - due_so_far) <= cumulative_limit) continue;
      return Mismatch{.symptom = Symptom::kSkewed,
                      .argument = sample.first.argument,
                      .note = fmt::format("of {} draws from one row, {:.2f}% are {}{}, not {:.2f}%",
                                          sample.draws, 100 * (is_alone ? seen : seen_so_far),
                                          is_alone ? "" : "at most ", outcome,
                                          100 * (is_alone ? due : due_so_far))};
    }
  }
  return std::nullopt;
}

}  // namespace tightlane
