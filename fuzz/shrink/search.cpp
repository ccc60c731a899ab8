#include "fuzz/shrink/search.h"

#include "core/interrupt.h"

namespace tightlane {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostRuns = 5000;
constexpr int kTimeoutsInBudget = 3;  // The time limit matters only where each run ends a worker.
constexpr std::int64_t kTriedAtEachEnd = 8;

// A message may end with where it was raised: "(my.py, line 3)".
std::string_view place_in(std::string_view message) {
  const std::size_t begin = message.rfind('(');
  return message.find(", line ", begin) != message.npos ? message.substr(begin) : "";
}

}  // namespace

Search::Search(Worker& worker, const Kernel& kernel, Failure failure, bool restarts)
    : worker_(worker),
      kernel_(kernel),
      best_(std::move(failure)),
      restarts_(restarts),
      deadline_(Clock::now() +
                duration_cast<Clock::duration>(kTimeoutsInBudget * worker.target().timeout)) {}

Search::Recompiling::Recompiling(Search& search) : search_(search), deadline_(search.deadline_) {
  if (search.kernel_.declaration.jit)
    search.deadline_ -= duration_cast<Clock::duration>(search.worker_.target().timeout);
}

bool Search::is_spent() const {
  return runs_ >= kMostRuns || Clock::now() > deadline_ || interrupt() != 0;
}

const Call& Search::call() const {
  return best_.failing.steps[focus_ == kAllSteps ? best_.mismatch.step : focus_].call;
}

bool Search::edit_case(const std::function<void(Case&)>& edit) {
  if (is_spent()) return false;
  Case candidate = best_.failing;
  edit(candidate);
  return attempt(candidate);
}

bool Search::edit_steps(const std::function<void(Step&)>& edit) {
  return edit_case([&](Case& candidate) {
    for (int index = 0; index < step_count(); ++index) {
      if (focus_ == kAllSteps || focus_ == index) edit(candidate.steps[index]);
    }
  });
}

void Search::try_ranges(const std::function<std::int64_t()>& length,
                        const std::function<bool(std::int64_t, std::int64_t)>& edit) const {
  for (auto run = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(length())); run > 0;
       run /= 2) {
    int misses = 0;
    for (std::int64_t index = (length() + run - 1) / run - 1; index >= 0 && !is_spent(); --index) {
      if (misses >= kTriedAtEachEnd) index = std::min(index, kTriedAtEachEnd - 1);
      misses += edit(index * run, (index + 1) * run) ? 0 : 1;
    }
  }
}

bool Search::has_batch(const Call& of) const {
  const BoundCall bound = bind(of);
  return kernel_.schema().has_requests() && bound.mismatch().empty() &&
         broken_packing(bound).empty();
}

std::int64_t Search::padded_requests(const Case& of) const {
  std::int64_t count = 0;
  for (const Step& step : of.steps)
    count += has_batch(step.call) ? Batch(bind(step.call)).padded_requests() : 0;
  return count;
}

bool Search::attempt(const Case& candidate) {
  if (candidate.steps.empty() || candidate.steps == best_.failing.steps || !candidate.steps_fit())
    return false;
  Hash identity = Hash().add(candidate.fingerprint());
  for (const Step& step : candidate.steps)
    identity.add(step.schedule).add(step.sentinel << 8 | step.dead_fill);
  if (!tried_.insert(identity.value()).second || !why_not_admitted(kernel_, candidate).empty())
    return false;
  if (is_deployed(kernel_, best_.failing) && !is_deployed(kernel_, candidate)) return false;
  // Dropping a slot would otherwise turn its request into padding.
  if (padded_requests(candidate) > padded_requests(best_.failing)) return false;
  ++runs_;
  if (restarts_) worker_.stop();
  std::optional<Failure> failure = examine(worker_, kernel_, candidate).failure;
  if (!failure || !is_same_kind(failure->mismatch)) return false;
  best_ = std::move(*failure);
  ++improvements_;
  return true;
}

// Sliding from one fault to another would lose the first.
bool Search::is_same_kind(const Mismatch& other) const {
  const Mismatch& first = best_.mismatch;
  if (first.ends_worker()) return true;
  if (first.symptom == Symptom::kFailed && other.symptom == Symptom::kFailed)
    return place_in(first.note) == place_in(other.note);
  // Simpler old contents must not make a wrong element look unwritten, or the reverse.
  if (first.symptom == Symptom::kWrong && other.symptom == Symptom::kUnwritten) return false;
  if (first.symptom == Symptom::kUnwritten && other.symptom == Symptom::kWrong &&
      best_.failing.steps[first.step].call.arguments[first.argument].tensor()->has_contents()) {
    return false;
  }
  if (first.concerns_refusal() || other.concerns_refusal()) return other.symptom == first.symptom;
  return !other.ends_worker();
}

}  // namespace tightlane
