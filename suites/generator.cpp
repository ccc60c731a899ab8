#include "suites/generator.h"

#include <algorithm>
#include <cmath>

namespace tightlane {
namespace {

constexpr std::int64_t kCpuProductionBytes = 2 << 20;
constexpr std::int64_t kTwistedGpuBytes = 16 << 20;
constexpr int kTwistChoiceBytes = 96;
constexpr int kHeavyAttempts = 8;
constexpr int kLayoutsOfAModel = 2;  // A kernel that is compiled as it runs has a form for each.

}  // namespace

Generator::Generator(const Kernel& kernel, CheckSet wanted, bool on_gpu, std::uint64_t seed)
    : kernel_(kernel),
      calls_(std::make_shared<CallSource>(kernel, seed)),
      on_gpu_(on_gpu && !kernel.runs_on_host()) {
  for (int index = 0; index < std::ssize(all_checks()); ++index) {
    const Check& check = *all_checks()[index];
    if (!wanted[index] || !check.runs_on(kernel) || !check.obstacle_for(kernel).empty()) continue;
    if (check.twist != nullptr) {
      twists_.push_back(index);
      heavy_twists_.insert(heavy_twists_.end(), check.heavy.trials, index);
    } else {
      allows_plain_ = true;
    }
  }
}

Trial Generator::twisted(Call call, Choices& choices, bool twists, std::uint32_t model) const {
  // NaN shows an output that is read, but hides one where NaN is due, so the sentinel varies.
  constexpr std::array<std::uint8_t, 3> kSentinels{kDefaultSentinel, 0x7B, 0xA5};
  Trial trial{{.op = kernel_.schema().name}};
  trial.drawn.steps.push_back({.call = std::move(call),
                               .sentinel = kSentinels.at(choices.below(3)),
                               .tuning = kernel_.declaration.jit ? model : 0});
  const std::int64_t count = std::ssize(twists_);
  if (count == 0 || (!twists && allows_plain_)) return trial;
  const std::int64_t main = choices.below(count + (allows_plain_ ? 1 : 0));
  for (std::int64_t position = 0; position < count; ++position) {
    // Drawn either way, so that one twist's choices do not shift another's.
    const bool joins = choices.one_in(12);
    Random random = choices.fork();
    if (position != main && !joins) continue;
    const Check& check = *all_checks()[twists_[position]];
    if (check.changes_strides && kernel_.declaration.jit) {
      random =
          Random(Hash().add(kernel_.name).add(model).add(random.below(kLayoutsOfAModel)).value());
    }
    trial.twists[twists_[position]] = check.twist(trial.drawn, kernel_, random);
  }
  return trial;
}

Trial Generator::draw(std::span<const std::uint8_t> choices, const Aim& aim,
                      std::uint32_t model) const {
  // Twists have bytes of their own, so that a mutation of the call leaves them as they are.
  Choices for_twists(choices.subspan(kChoiceBytes - kTwistChoiceBytes));
  return twisted(calls_->draw(choices.first(kChoiceBytes - kTwistChoiceBytes), aim, model),
                 for_twists, true, model);
}

std::uint32_t Generator::models_for(std::int64_t cases) const {
  // Compiling then takes an ever smaller share of a run.
  const auto few = 4 + static_cast<std::uint32_t>(std::sqrt(cases) / 6);
  return kernel_.declaration.jit ? std::max(few, calls_->models_for_listed_sizes()) : 256;
}

std::optional<Trial> Generator::adopt(Case stored) const {
  for (Step& step : stored.steps) alias_outputs(step.call, kernel_.declaration);
  if (!allows_plain_ || !why_not_admitted(kernel_, stored).empty()) return std::nullopt;
  return Trial{std::move(stored)};
}

int Generator::heavy_trials() const {
  return static_cast<int>(heavy_twists_.size() + 2 * kernel_.contract.op->production.size());
}

Trial Generator::draw_heavy(int index, std::span<const std::uint8_t> bytes) const {
  if (index >= std::ssize(heavy_twists_))
    return draw_production(index - static_cast<int>(heavy_twists_.size()), bytes);
  const int check = heavy_twists_[index];
  const Check::Heavy& heavy = all_checks()[check]->heavy;
  Random random = Choices(bytes).fork();

  for (int attempt = 0; attempt < kHeavyAttempts; ++attempt) {
    const std::vector<std::uint8_t> fresh = fresh_choices(random);
    Trial trial{{.op = kernel_.schema().name}};
    trial.drawn.steps.push_back({.call = calls_->draw(fresh, {.budget = heavy.budget}, attempt)});
    trial.twists[check] = heavy.twist(trial.drawn, kernel_, random);
    if (trial.twists[check]) return trial;
  }
  return draw(bytes);
}

std::int64_t Generator::requests_within(const Production& shape, std::int64_t bytes) const {
  Choices none({});
  const Call one = draw_call(kernel_.contract, kernel_.declaration, none, {&shape, 1, !on_gpu_});
  return std::clamp<std::int64_t>(bytes / one.placed_bytes(), 1, shape.requests);
}

Aim Generator::production_aim(const Production& shape) const {
  return {&shape, on_gpu_ ? shape.requests : requests_within(shape, kCpuProductionBytes), !on_gpu_};
}

Trial Generator::draw_production(int index, std::span<const std::uint8_t> bytes) const {
  const Production& shape = kernel_.contract.op->production.at(index / 2);
  const bool is_full = index % 2 == 0 && allows_plain_;
  Choices choices(bytes);
  Aim aim = production_aim(shape);
  if (!is_full) {
    aim.requests = 2 + choices.below(requests_within(
                           shape, on_gpu_ ? kTwistedGpuBytes : kCpuProductionBytes / 4));
  }
  std::optional<Call> call = calls_->draw_production(choices, aim);
  if (!call) return draw(bytes);
  Trial trial = twisted(std::move(*call), choices, !is_full, 0);
  trial.is_production = true;
  return trial;
}

}  // namespace tightlane
