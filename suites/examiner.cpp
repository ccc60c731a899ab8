#include "suites/examiner.h"

namespace tightlane {
namespace {

Examination conclude(const Kernel& kernel, const Case& judged, Outcome outcome) {
  Examination result{judge(kernel, judged, outcome)};
  if (result.verdict.mismatch) {
    outcome.keep();
    result.failure = {judged, std::move(outcome), *result.verdict.mismatch};
  }
  return result;
}

// For a failure that needs what other cases leave behind. The shrinker then drops the rest.
Case joined(std::span<const Case> batch) {
  Case whole{.op = batch.front().op};
  for (const Case& part : batch) {
    whole.steps.insert(whole.steps.end(), part.steps.begin(), part.steps.end());
  }
  return whole;
}

// `seen` is a failure of the batch that no case has alone.
Examination with_company(Worker& worker, const Kernel& kernel, std::span<const Case> batch,
                         Examination seen) {
  Examination together = examine(worker, kernel, joined(batch));
  if (together.failure) return together;
  if (seen.failure) seen.failure->recurs = false;
  return seen;
}

std::vector<Examination> after_death(Worker& worker, const Kernel& kernel,
                                     std::span<const Case> batch, const Outcome& died) {
  std::vector<Examination> results;
  int deaths = 0;
  worker.start();
  const auto start = std::chrono::steady_clock::now();
  for (const Case& alone : batch) {
    const auto& mismatch = results.emplace_back(examine(worker, kernel, alone)).verdict.mismatch;
    if (mismatch && mismatch->ends_worker()) ++deaths;
    if (deaths == 2 || (mismatch && mismatch->symptom == Symptom::kHang)) break;
  }
  // Cases that are this slow alone were only slow together, not hung.
  const bool are_slow = std::chrono::steady_clock::now() - start > worker.target().timeout / 2;
  if (deaths == 0 && died.death && !(died.death->hung && are_slow)) {
    results.back() = with_company(worker, kernel, batch, conclude(kernel, joined(batch), died));
  }
  return results;
}

}  // namespace

Examination examine(Worker& worker, const Kernel& kernel, const Case& alone) {
  return conclude(kernel, alone, std::move(execute(worker, kernel, {&alone, 1}).front()));
}

std::vector<Examination> examine(Worker& worker, const Kernel& kernel,
                                 std::span<const Case> batch) {
  std::vector<Outcome> outcomes = execute(worker, kernel, batch);
  if (batch.size() > 1 && outcomes.front().death) {
    return after_death(worker, kernel, batch, outcomes.front());
  }
  std::vector<Examination> results;
  results.reserve(batch.size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    results.push_back(conclude(kernel, batch[index], std::move(outcomes[index])));
  }
  for (std::size_t index = 0; batch.size() > 1 && index < batch.size(); ++index) {
    if (!results[index].failure) continue;
    Examination alone = examine(worker, kernel, batch[index]);
    if (alone.failure) alone.failure->batch_steps = joined(batch).steps;
    results[index] = alone.failure ? std::move(alone)
                                   : with_company(worker, kernel, batch, std::move(results[index]));
  }
  return results;
}

}  // namespace tightlane
