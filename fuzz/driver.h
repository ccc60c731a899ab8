#pragma once

#include <filesystem>
#include <memory>

#include "suites/generator.h"
#include "suites/judge.h"

namespace tightlane {

// Supplies one kernel's cases.
class Driver {
 public:
  virtual ~Driver() = default;

  // A guided driver is asked for its trials in order, one at a time, and observes each. Any other
  // gives the same trial for the same index, on any thread.
  virtual bool is_guided() const { return false; }
  virtual Trial trial(std::int64_t index) = 0;
  virtual void observe(const Verdict& /*verdict*/, std::span<const std::uint8_t> /*coverage*/) {}
};

struct DriverSetup {
  const Kernel& kernel;
  Generator generator;
  std::uint64_t seed;
  std::int64_t cases;  // That the run aims for.

  // The stored cases under `directory` that are of this op and suit the kernel.
  std::vector<Trial> stored_trials(const std::filesystem::path& directory,
                                   bool skips_damaged) const;
  std::vector<std::uint8_t> choices_for(std::int64_t index) const;
  // Slow trials wait for the small cases, which find most faults sooner.
  std::optional<Trial> heavy_trial(std::int64_t index) const;
};

// Golden cases, the edge sweep, then RapidCheck's choices.
std::unique_ptr<Driver> property_driver(DriverSetup setup, bool with_golden);

// The corpus, then libFuzzer's choices. Cases that show something new join the corpus, if one is
// named.
std::unique_ptr<Driver> fuzz_driver(DriverSetup setup, const std::filesystem::path& corpus);

// One stored case.
std::unique_ptr<Driver> replay_driver(Trial trial);

}  // namespace tightlane
