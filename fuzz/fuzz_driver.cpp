#include <algorithm>
#include <deque>

#include "core/case_file.h"
#include "core/error.h"
#include "core/files.h"
#include "fuzz/driver.h"
#include "fuzz/mutator_link.h"

namespace tightlane {
namespace {

constexpr std::chrono::minutes kMutatorPatience{1};

// What guides the search on every device: the twists, each tensor's type and size class, and how
// near the kernel came to its bounds.
void count_features(const Trial& trial, const Verdict& verdict, std::span<std::uint8_t> counters) {
  const auto count = [&](const Hash& feature) { counters[feature.value() % counters.size()] = 1; };
  count(Hash().add(trial.twists.to_ullong()));
  count(Hash().add("error").add(
      static_cast<int>(8 * std::min(verdict.accuracy.worst_error_over_bound, 1.0))));
  for (const Argument& argument : trial.drawn.steps.back().call.arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    count(Hash().add(argument.name).add(name_of(tensor->dtype())));
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const auto length = static_cast<std::uint64_t>(tensor->shape()[axis]);
      count(Hash()
                .add(argument.name)
                .add(axis)
                .add(2 * std::bit_width(length) + (length % 8 == 0 ? 1 : 0)));
    }
  }
}

class FuzzDriver : public Driver {
 public:
  FuzzDriver(DriverSetup setup, std::filesystem::path corpus)
      : setup_(std::move(setup)), corpus_(std::move(corpus)), memory_(sizeof(MutatorLink)) {
    if (!corpus_.empty()) stored_ = setup_.stored_trials(corpus_, true);
    for (const Trial& trial : stored_) {
      if (trial.drawn.choices.size() == kChoiceBytes) hints_.push_back(trial.drawn.choices);
    }
  }

  bool is_guided() const override { return true; }

  Trial trial(std::int64_t index) override {
    is_proposed_ = false;
    if (index < std::ssize(stored_)) return last_ = std::move(stored_[index]);
    if (auto heavy = setup_.heavy_trial(index - std::ssize(stored_))) {
      last_ = {};
      return std::move(*heavy);
    }
    await_proposal();
    is_proposed_ = true;
    last_ = setup_.generator.draw(link().choices, {},
                                  link().choices.back() % setup_.generator.models_for(index));
    last_.drawn.choices.assign(link().choices.begin(), link().choices.end());
    return last_;
  }

  void observe(const Verdict& verdict, std::span<const std::uint8_t> coverage) override {
    if (last_.drawn.steps.empty()) return;
    counters_.fill(0);
    std::ranges::copy(coverage, counters_.begin());
    count_features(last_, verdict, std::span(counters_).last(kCaseFeatures));
    if (is_proposed_) answer_proposal();
    // A failing case is a finding, and has its own file.
    if (!corpus_.empty() && note_novelty() && is_proposed_ && !verdict.mismatch) {
      save_case(last_.drawn,
                corpus_ / last_.drawn.op /
                    fmt::format("{:016x}{}", last_.drawn.fingerprint(), kCaseExtension));
    }
  }

 private:
  MutatorLink& link() { return *reinterpret_cast<MutatorLink*>(memory_.data()); }

  void await_proposal() {
    if (!mutator_) {
      const std::uint64_t seed =
          Hash().add(setup_.seed).add(setup_.kernel.name).value() % INT32_MAX + 1;
      mutator_.emplace(
          home_directory() / "mutator",
          std::vector<std::string>{
              fmt::format("-seed={}", seed), fmt::format("-max_len={}", kChoiceBytes),
              // Its target never fails, and pauses while other kernels have their turn.
              "-timeout=0", "-report_slow_units=2000000000", "-rss_limit_mb=0", "-handle_int=0",
              "-handle_term=0", "-verbosity=0"},
          memory_);
    }
    if (mutator_->await_turn(kMutatorPatience) != Child::Reply::kDone)
      throw Error("libFuzzer stopped");
  }

  void answer_proposal() {
    link().counters = counters_;
    // Stored choices return through the mutator, so that libFuzzer builds on them.
    if (!hints_.empty() && std::ranges::equal(hints_.front(), link().choices)) hints_.pop_front();
    link().is_dictated = !hints_.empty();
    if (link().is_dictated) std::ranges::copy(hints_.front(), link().choices.begin());
    if (mutator_) mutator_->give_turn();
  }

  bool note_novelty() {
    bool is_new = false;
    for (std::size_t index = 0; index < counters_.size(); ++index) {
      is_new |= counters_[index] != 0 && reached_[index] == 0;
      reached_[index] |= counters_[index];
    }
    return is_new;
  }

  DriverSetup setup_;
  std::filesystem::path corpus_;
  std::vector<Trial> stored_;
  std::deque<std::vector<std::uint8_t>> hints_;
  SharedMemory memory_;
  std::optional<Child> mutator_;
  Trial last_;
  bool is_proposed_ = false;
  Counters counters_{};
  Counters reached_{};
};

}  // namespace

std::unique_ptr<Driver> fuzz_driver(DriverSetup setup, const std::filesystem::path& corpus) {
  return std::make_unique<FuzzDriver>(std::move(setup), corpus);
}

}  // namespace tightlane
