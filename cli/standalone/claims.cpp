#include "cli/standalone/claims.h"

#include <deque>

#include "suites/comparer.h"

namespace tightlane::standalone {
namespace {

constexpr std::size_t kMostClaims = 4;

struct Sample {
  int argument = 0;
  std::vector<std::int64_t> elements;
  std::vector<double> probabilities;
  std::map<std::int64_t, std::pair<Code, std::int64_t>> seen;  // By outcome: its value and count.
};

// Chernoff's exponent for a share of `seen` or more.
double surprise(const Sample& sample, double seen, double due) {
  return seen > due ? static_cast<double>(sample.elements.size()) * divergence(seen, due) : 0;
}

// Tries each outcome alone, all but it, and all on either side of it.
void find_excess(const Sample& sample, std::optional<Excess>& found, double& greatest) {
  using Belongs = bool (*)(std::int64_t outcome, std::int64_t pivot);
  constexpr std::array<Belongs, 4> kEvents{
      [](auto a, auto b) { return a == b; }, [](auto a, auto b) { return a != b; },
      [](auto a, auto b) { return a <= b; }, [](auto a, auto b) { return a >= b; }};
  for (const auto& pivot : sample.seen) {
    for (const Belongs belongs : kEvents) {
      Excess excess{.argument = sample.argument};
      double seen = 0;
      for (const auto& [outcome, tally] : sample.seen) {
        if (!belongs(outcome, pivot.first)) continue;
        excess.values.push_back(tally.first);
        excess.due += sample.probabilities[outcome];
        seen += static_cast<double>(tally.second);
      }
      seen /= static_cast<double>(sample.elements.size());
      double least = excess.due + kRoundingSlack;
      if (surprise(sample, seen, least) <= greatest) continue;
      greatest = surprise(sample, seen, least);
      excess.limit = seen;
      for (int halving = 0; halving < 40; ++halving) {
        const double middle = (least + excess.limit) / 2;
        const bool is_rare =
            surprise(sample, middle, excess.due + kRoundingSlack) > -std::log(kFalseAlarmRate);
        (is_rare ? excess.limit : least) = middle;
      }
      excess.elements = sample.elements;
      found = std::move(excess);
    }
  }
}

// Listens to the reference and to the judge's verdict on each element.
class Recorder : public Fates {
 public:
  Recorder(const Step& step, const Observation& observation, bool keeps_last)
      : call_(step.call),
        keeps_last_(keeps_last),
        comparer_(step, observation, [this](int, std::int64_t element, const Cell& cell) {
          if (cell.state == CellState::kWrong || cell.state == CellState::kUnwritten) keep(element);
        }) {}

  bool near(const Span& span, const double* value, const double* below,
            const double* above) override {
    claim_ = [&](std::int64_t index) {
      const Format& format = format_of(dtype_of(span));
      const double due = value[index];
      if (!std::isfinite(due)) return Claim{.least = due, .most = due, .may_be_nan = true};
      // Adding 0 drops the sign of a zero, which does not count.
      return Claim{.least = round_to(format, due - below[index]) + 0.0,
                   .most = round_to(format, due + above[index]) + 0.0};
    };
    span_ = span;
    return comparer_.near(span, value, below, above);
  }

  void choice(const Span&, std::span<const Code> allowed) override {
    allowed_.assign(allowed.begin(), allowed.end());
  }

  void exact(const Span& span, const Code* codes, Match match, std::string_view note) override {
    claim_ = [&](std::int64_t index) {
      const double due = decode(dtype_of(span), codes[index]);
      if (match != Match::kBits && std::isnan(due))
        return Claim{.least = kNaN, .most = kNaN, .may_be_nan = true};
      if (match == Match::kValue && std::abs(due) < kLeastUnflushed)
        return Claim{.least = std::min(due, 0.0), .most = std::max(due, 0.0)};
      return Claim{.codes = allowed_.empty() ? std::vector{codes[index]} : allowed_};
    };
    span_ = span;
    comparer_.exact(span, codes, match, note);
    allowed_.clear();
  }

  void unspecified(const Span&) override {}

  void broken(const Span& span, std::string) override {
    if (!broken_row_) broken_row_ = span;
  }

  void drawn(const Span& span, std::span<const double> probabilities,
             std::int64_t outcome) override {
    if (outcome < 0 || outcome >= std::ssize(probabilities)) return;
    Sample& sample = samples_[Hash().add(std::as_bytes(probabilities)).value()];
    sample.argument = span.argument;
    if (sample.elements.empty())
      sample.probabilities.assign(probabilities.begin(), probabilities.end());
    sample.elements.push_back(span.begin);
    auto& [value, count] = sample.seen[outcome];
    value = load_code(dtype_of(span), observed(span.argument), span.begin);
    ++count;
  }

  const std::byte* observed(int argument) const override {
    has_looked_ = true;
    return comparer_.observed(argument);
  }

  Claims claims(bool wants_excess) {
    if (has_looked_) kept_.resize(keeps_last_ ? 0 : std::min<std::size_t>(kept_.size(), 1));
    Claims claims{{kept_.begin(), kept_.end()}, broken_row_};
    double greatest = -std::log(kFalseAlarmRate);
    for (const auto& [key, sample] : samples_) {
      if (wants_excess) find_excess(sample, claims.excess, greatest);
    }
    return claims;
  }

 private:
  DType dtype_of(const Span& span) const {
    return call_.arguments[span.argument].tensor()->dtype();
  }

  void keep(std::int64_t element) {
    if (kept_.size() == kMostClaims) {
      if (!keeps_last_) return;
      kept_.pop_front();
    }
    Claim& claim = kept_.emplace_back(claim_(element - span_.begin));
    claim.argument = span_.argument;
    claim.element = element;
  }

  const Call& call_;
  bool keeps_last_;
  Comparer comparer_;
  Span span_;  // These two describe the fate that is being judged.
  std::function<Claim(std::int64_t index)> claim_;
  std::vector<Code> allowed_;
  std::deque<Claim> kept_;
  std::optional<Span> broken_row_;
  std::map<std::uint64_t, Sample> samples_;
  mutable bool has_looked_ = false;
};

}  // namespace

Claims claims_of(const Kernel& kernel, const Failure& failure) {
  const Mismatch& mismatch = failure.mismatch;
  const Step& step = failure.failing.steps[mismatch.step];
  const bool has_result = !mismatch.ends_worker() && !mismatch.concerns_refusal() &&
                          mismatch.symptom != Symptom::kFailed;
  const ImageLayout layout(step.call);
  std::vector<std::byte> untouched(has_result ? 0 : layout.bytes);
  if (!has_result) write_image(step, layout, untouched.data());
  const Observation observation(
      step, has_result ? failure.outcome.steps[mismatch.step].image : untouched);
  Recorder recorder(step, observation, !has_result);
  run_reference(BoundCall(kernel.contract, step.call), &recorder);
  return recorder.claims(mismatch.symptom == Symptom::kSkewed);
}

}  // namespace tightlane::standalone
