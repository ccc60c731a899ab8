#include "fuzz/campaign.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "core/interrupt.h"
#include "fuzz/ledger.h"
#include "fuzz/shrink/shrinker.h"
#include "suites/describe.h"

namespace tightlane {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kChunkCases = 64;
constexpr std::int64_t kBatchBytes = 4 << 20;

struct Chunk {
  std::vector<Record> records;
  std::int64_t resumes_at = INT64_MAX;  // If the worker's death cut it short.
};

// One kernel's share of the run. Chunks finish in any order, and enter the ledger in their own.
struct Track {
  Track(Entrant from, CheckSet wanted)
      : entrant(std::move(from)), ledger(*entrant.kernel, wanted) {}

  Entrant entrant;

  // Under the campaign's lock.
  std::int64_t next_index = 0;
  int chunks_out = 0;
  std::int64_t cases = 0;
  std::int64_t entered_index = 0;
  Clock::duration spent{};
  bool is_done = false;

  // Under `entering`.
  std::mutex entering;
  Ledger ledger;
  std::map<std::int64_t, Chunk> waiting;
  std::int64_t due_index = 0;
  std::vector<Finding> findings;
};

class Campaign {
 public:
  Campaign(std::vector<Entrant> entrants, CheckSet wanted, const Budget& budget,
           const Listener& listener)
      : budget_(budget), listener_(listener) {
    for (Entrant& entrant : entrants) tracks_.emplace_back(std::move(entrant), wanted);
    if (budget.time) deadline_ = Clock::now() + duration_cast<Clock::duration>(*budget.time);
  }

  std::exception_ptr run(Worker& first) {
    {
      std::vector<std::jthread> threads;
      for (int job = 1; job < budget_.jobs; ++job) {
        threads.emplace_back([&] {
          guarded([&] {
            Worker own(first.target());
            work(own);
          });
        });
      }
      guarded([&] { work(first); });
    }
    return error_;
  }

  void collect(Results& results) {
    for (Track& track : tracks_) {
      results.kernels.push_back(track.ledger.result());
      for (Finding& finding : track.findings)
        (finding.is_deployed ? results.findings : results.undeployed_findings)
            .push_back(std::move(finding));
    }
  }

 private:
  void guarded(const std::function<void()>& job) {
    try {
      job();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
      changed_.notify_all();
    }
  }

  // A kernel's first chunk always runs, so that the shortest run judges something.
  bool is_too_late_for(std::int64_t index) const {
    return interrupt() != 0 || (index >= kChunkCases && Clock::now() >= deadline_);
  }

  bool is_ready(const Track& track) const {
    const std::int64_t pending = track.next_index - track.entered_index;
    return track.entrant.driver && !track.is_done && !is_too_late_for(track.next_index) &&
           track.cases + pending < budget_.cases && track.next_index < budget_.draws &&
           !(track.entrant.driver->is_guided() && track.chunks_out > 0);
  }

  // A thread stays until no other has work out: the mutators that it started die with it.
  void work(Worker& worker) {
    std::unique_lock lock(mutex_);
    while (true) {
      Track* next = nullptr;
      bool others_are_busy = false;
      for (Track& track : tracks_) {
        others_are_busy |= track.chunks_out > 0;
        if (is_ready(track) && (next == nullptr || track.spent < next->spent)) next = &track;
      }
      if (error_) next = nullptr;
      if (next == nullptr && (error_ || !others_are_busy)) return;
      if (next == nullptr) {
        changed_.wait(lock);
        continue;
      }
      const std::int64_t first = std::exchange(next->next_index, next->next_index + kChunkCases);
      ++next->chunks_out;
      ++next->spent;  // So that idle threads spread over the kernels.
      lock.unlock();
      const Clock::time_point start = Clock::now();
      enter(worker, *next, first, run_chunk(worker, *next, first));
      lock.lock();
      next->spent += Clock::now() - start;
      --next->chunks_out;
      listener_.progressed(progress_);
      changed_.notify_all();
    }
  }

  // From `first` to the end of its chunk.
  Chunk run_chunk(Worker& worker, const Track& track, std::int64_t first) {
    const Entrant& entrant = track.entrant;
    Driver& driver = *entrant.driver;
    const std::int64_t end = std::min((first / kChunkCases + 1) * kChunkCases, budget_.draws);
    Chunk chunk;
    std::vector<Record>& records = chunk.records;
    std::vector<std::int64_t> indices;  // Of the records.
    std::vector<Case> batch;
    std::int64_t bytes = 0;
    std::size_t steps = 0;
    // Returns false if the chunk should end early, because the worker keeps dying.
    const auto flush = [&] {
      worker.control().wants_coverage = driver.is_guided();
      std::vector<Examination> results = examine(worker, *entrant.kernel, batch);
      const std::size_t base = records.size() - batch.size();
      records.resize(base + results.size());
      for (std::size_t index = 0; index < results.size(); ++index) {
        records[base + index].examination = std::move(results[index]);
      }
      const Verdict& last = records.back().examination.verdict;
      driver.observe(last, worker.control().coverage);
      batch.clear();
      bytes = 0;
      steps = 0;
      const bool has_died = last.mismatch && last.mismatch->ends_worker();
      if (has_died) chunk.resumes_at = indices[records.size() - 1] + 1;
      return !has_died;
    };
    for (std::int64_t index = first; index < end && !is_too_late_for(index); ++index) {
      Trial trial = driver.trial(index);
      const bool is_wanted = is_deployed(*entrant.kernel, trial.drawn);
      if (track.ledger.skips(trial.twists, is_wanted)) {
        driver.observe({}, {});
        continue;
      }
      const std::int64_t more = trial.drawn.placed_bytes();
      const bool overflows =
          bytes + more > kBatchBytes || steps + trial.drawn.steps.size() > kMaxSteps;
      if (!batch.empty() && overflows && !flush()) return chunk;
      records.push_back({trial.drawn.fingerprint(), trial.twists, trial.is_production, is_wanted});
      indices.push_back(index);
      bytes += more;
      steps += trial.drawn.steps.size();
      batch.push_back(std::move(trial.drawn));
      const bool runs_alone = driver.is_guided() || entrant.kernel->scenario != nullptr;
      if ((runs_alone || bytes > kBatchBytes) && !flush()) return chunk;
    }
    if (!batch.empty()) flush();
    return chunk;
  }

  bool is_complete(const Ledger& ledger) const {
    return ledger.cases() >= budget_.cases || ledger.has_failed_enough();
  }

  // What a death cut off runs after all if the ledger still wants it, so that the cases that count
  // do not depend on how far ahead of the ledger a thread was.
  void enter_in_turn(Worker& worker, Track& track, Chunk chunk) {
    for (const std::int64_t end = track.due_index;;
         chunk = run_chunk(worker, track, chunk.resumes_at)) {
      for (const Record& record : chunk.records) {
        if (is_complete(track.ledger)) return;
        if (track.ledger.enter(record) && record.examination.failure) {
          report(worker, track, *record.examination.failure);
        }
      }
      if (chunk.resumes_at >= end || is_complete(track.ledger)) return;
    }
  }

  void enter(Worker& worker, Track& track, std::int64_t first, Chunk chunk) {
    const std::lock_guard entering(track.entering);
    track.waiting.emplace(first, std::move(chunk));
    while (const auto due = track.waiting.extract(track.due_index)) {
      track.due_index += kChunkCases;
      enter_in_turn(worker, track, std::move(due.mapped()));
    }
    const std::lock_guard lock(mutex_);
    progress_.cases += track.ledger.cases() - track.cases;
    track.cases = track.ledger.cases();
    track.entered_index = track.due_index;
    if (!track.is_done && is_complete(track.ledger)) {
      track.is_done = true;
      ++progress_.finished_kernels;
    }
  }

  void report(Worker& worker, Track& track, const Failure& failure) {
    const Kernel& kernel = *track.entrant.kernel;
    worker.control().wants_coverage = false;
    Failure shrunk = shrink(worker, kernel, failure);
    const std::vector<Step>& steps = shrunk.failing.steps;
    // Settings bind every step.
    if (std::ranges::count(steps, steps.back().tuning, &Step::tuning) == std::ssize(steps))
      shrunk.failing.settings = shrunk.outcome.settings;
    Finding finding = describe(kernel, failure, shrunk);
    finding.is_deployed = is_deployed(kernel, shrunk.failing);
    if (!track.ledger.enter_finding(finding)) return;
    const std::lock_guard lock(mutex_);
    listener_.found(kernel, finding, shrunk);
    progress_.findings += finding.is_deployed ? 1 : 0;
    track.findings.push_back(std::move(finding));
  }

  const Budget& budget_;
  const Listener& listener_;

  Clock::time_point deadline_ = Clock::time_point::max();
  std::deque<Track> tracks_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Progress progress_;
  std::exception_ptr error_;
};

}  // namespace

void run_campaign(Worker& first, std::vector<Entrant> entrants, CheckSet wanted,
                  const Budget& budget, const Listener& listener, Results& results) {
  Campaign campaign(std::move(entrants), wanted, budget, listener);
  const std::exception_ptr error = campaign.run(first);
  campaign.collect(results);
  if (error && interrupt() == 0) std::rethrow_exception(error);
}

}  // namespace tightlane
