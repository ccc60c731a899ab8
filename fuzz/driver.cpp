#include "fuzz/driver.h"

#include <rapidcheck.h>

#include "core/case_file.h"
#include "core/error.h"
#include "core/files.h"

namespace tightlane {
namespace {

constexpr std::int64_t kCasesBeforeHeavy = 1024;
constexpr std::int64_t kHeavySpacing = 64;  // So that they fall to different threads.

constexpr std::int64_t kRunOfAModel = 32;  // So that threads compile different ones.

class PropertyDriver : public Driver {
 public:
  PropertyDriver(DriverSetup setup, bool with_golden) : setup_(std::move(setup)) {
    if (with_golden) golden_ = setup_.stored_trials(home_directory() / "golden", false);
  }

  Trial trial(std::int64_t index) override {
    if (index < std::ssize(golden_)) return golden_[index];
    index -= std::ssize(golden_);
    if (std::optional<Trial> heavy = setup_.heavy_trial(index)) return std::move(*heavy);
    // Every other case, so that a short run has some of each kind.
    const bool sweeps = index % 2 == 0 && index / 2 < kSweepCases;
    return setup_.generator.draw(setup_.choices_for(index),
                                 {.sweep = sweeps ? static_cast<int>(index / 2) : -1},
                                 index / kRunOfAModel % setup_.generator.models_for(index));
  }

 private:
  DriverSetup setup_;
  std::vector<Trial> golden_;
};

class ReplayDriver : public Driver {
 public:
  explicit ReplayDriver(Trial trial) : trial_(std::move(trial)) {}
  Trial trial(std::int64_t /*index*/) override { return trial_; }

 private:
  Trial trial_;
};

}  // namespace

std::vector<Trial> DriverSetup::stored_trials(const std::filesystem::path& directory,
                                              bool skips_damaged) const {
  std::vector<Trial> trials;
  for (const auto& path : files_under(directory / kernel.schema().name, kCaseExtension)) {
    Case stored;
    try {
      stored = load_case(path);
    } catch (const Error& cause) {
      if (!skips_damaged) throw;
      std::fprintf(stderr, "tightlane: %s; it is left out of this run\n", cause.what());
    }
    if (stored.op != kernel.schema().name) continue;
    if (std::optional<Trial> trial = generator.adopt(stored)) trials.push_back(std::move(*trial));
  }
  return trials;
}

std::vector<std::uint8_t> DriverSetup::choices_for(std::int64_t index) const {
  static const auto words = rc::gen::container<std::vector<std::uint64_t>>(
      kChoiceBytes / sizeof(std::uint64_t), rc::gen::arbitrary<std::uint64_t>());
  const rc::Random random(
      rc::Random::Key{seed, Hash().add(kernel.name).value(), std::uint64_t(index), 0});
  // At its nominal size RapidCheck gives whole random words.
  const std::vector<std::uint64_t> drawn = words(random, rc::kNominalSize).value();
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(drawn.data());
  return {bytes, bytes + kChoiceBytes};
}

std::optional<Trial> DriverSetup::heavy_trial(std::int64_t index) const {
  const int count = generator.heavy_trials();
  const std::int64_t spacing =
      std::clamp<std::int64_t>(cases / 4 / std::max(count, 1), 1, kHeavySpacing);
  const std::int64_t offset = index - std::min(cases / 2, kCasesBeforeHeavy);
  if (offset < 0 || offset % spacing != 0 || offset / spacing >= count) return std::nullopt;
  return generator.draw_heavy(static_cast<int>(offset / spacing), choices_for(index));
}

std::unique_ptr<Driver> property_driver(DriverSetup setup, bool with_golden) {
  return std::make_unique<PropertyDriver>(std::move(setup), with_golden);
}

std::unique_ptr<Driver> replay_driver(Trial trial) {
  return std::make_unique<ReplayDriver>(std::move(trial));
}

}  // namespace tightlane
