// A run: threads draw, execute and judge each kernel's cases, and shrink what fails.
#pragma once

#include <functional>

#include "core/results.h"
#include "fuzz/driver.h"
#include "suites/examiner.h"

namespace tightlane {

struct Budget {
  std::int64_t cases = INT64_MAX;  // A kernel; distinct and unrefused.
  std::optional<std::chrono::duration<double>> time;
  std::int64_t draws = INT64_MAX;  // A kernel; it ends a run whose cases are all refused.
  int jobs = 1;
};

struct Entrant {
  const Kernel* kernel;
  std::unique_ptr<Driver> driver;  // Null if no wanted check applies to the kernel.
};

struct Progress {
  std::int64_t cases = 0;
  int finished_kernels = 0;
  int findings = 0;
};

// Never called from two threads at once.
struct Listener {
  // May complete the finding, which is then kept.
  std::function<void(const Kernel&, Finding&, const Failure& shrunk)> found;
  std::function<void(const Progress&)> progressed;
};

// Adds to the kernels and findings of `results`, even if it throws or is interrupted. `first` is
// the calling thread's worker.
void run_campaign(Worker& first, std::vector<Entrant> entrants, CheckSet wanted,
                  const Budget& budget, const Listener& listener, Results& results);

}  // namespace tightlane
