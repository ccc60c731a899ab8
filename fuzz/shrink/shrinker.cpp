#include "fuzz/shrink/shrinker.h"

#include "core/interrupt.h"
#include "fuzz/shrink/search.h"

namespace tightlane {
namespace {

void run_passes(Search& search) {
  for (int seen = -1; seen != search.improvements() && !search.is_spent();) {
    seen = search.improvements();
    search.focus(Search::kAllSteps);
    drop_steps(search);
    drop_placements(search);
    // All steps at once first: a difference between two of them lasts only if both change.
    const int lone_steps = search.step_count() > 1 ? search.step_count() : 0;
    for (int step = Search::kAllSteps; step < lone_steps; ++step) {
      search.focus(step);
      for (const auto pass : {drop_options, drop_requests, shorten_axes, simplify_arguments})
        pass(search);
    }
  }
}

Failure minimise(Search search) {
  try {
    run_passes(search);
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the best so far stands.
  }
  Failure best = search.best();
  best.is_minimal = !search.is_spent();
  return best;
}

// Stored outputs and choices describe the case as it was.
Case bare(const Kernel& kernel, std::vector<Step> steps, std::string settings = {}) {
  for (Step& step : steps) step.expected = {};
  return {.op = kernel.schema().name,
          .kernel = kernel.name,
          .steps = std::move(steps),
          .settings = std::move(settings)};
}

// A replay starts a new worker, so the case must fail in one.
Failure confirmed(Worker& worker, const Kernel& kernel, const Failure& original, Failure shrunk) {
  const auto in_new_worker = [&](const Case& candidate) {
    worker.stop();
    return examine(worker, kernel, candidate).failure;
  };
  // After a hang, it just did.
  if (shrunk.mismatch.symptom == Symptom::kHang || in_new_worker(shrunk.failing)) return shrunk;

  // The kernel keeps state between calls.
  for (const Case& candidate : {original.failing, bare(kernel, original.batch_steps)}) {
    if (candidate.steps.empty()) continue;
    if (std::optional<Failure> fresh = in_new_worker(candidate)) {
      return minimise(Search(worker, kernel, std::move(*fresh), true));
    }
  }
  shrunk.recurs = false;
  return shrunk;
}

}  // namespace

Failure shrink(Worker& worker, const Kernel& kernel, Failure failure) {
  failure.failing = bare(kernel, failure.failing.steps, failure.failing.settings);
  if (!failure.recurs) return failure;
  Failure shrunk = minimise(Search(worker, kernel, failure, false));
  try {
    return interrupt() != 0 ? shrunk : confirmed(worker, kernel, failure, shrunk);
  } catch (const Interrupted&) {
    return shrunk;
  }
}

}  // namespace tightlane
