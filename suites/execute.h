#pragma once

#include "suites/worker.h"

namespace tightlane {

struct StepOutcome {
  wire::Status status = wire::Status::kOk;
  std::string message;
  std::span<const std::byte> image;
};

struct Outcome {
  std::optional<Death> death;  // Then there are no steps; nor are there if no call can be made.
  std::vector<StepOutcome> steps;
  std::string settings;  // See `Case`. Known only for a case that ran alone.

  // Images lie in the worker's memory until its next run. This copies them out.
  void keep();

 private:
  std::shared_ptr<const std::vector<std::byte>> kept_;
};

// Runs cases, of at most kMaxSteps steps in all, as one batch. If the worker dies, all share that.
std::vector<Outcome> execute(Worker& worker, const Kernel& kernel, std::span<const Case> cases);

}  // namespace tightlane
