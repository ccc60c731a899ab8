// The smallest failure so far, and the means by which a pass proposes a smaller one.
#pragma once

#include <functional>
#include <unordered_set>

#include "suites/examiner.h"

namespace tightlane {

class Search {
 public:
  // With `restarts`, no run can see what an earlier one left in the worker.
  Search(Worker& worker, const Kernel& kernel, Failure failure, bool restarts);

  const Kernel& kernel() const { return kernel_; }
  const Failure& best() const { return best_; }
  int step_count() const { return static_cast<int>(best_.failing.steps.size()); }
  int improvements() const { return improvements_; }
  bool is_spent() const;

  // While one lives, runs may each compile the kernel anew, and so leave time for the other passes.
  class Recompiling {
   public:
    explicit Recompiling(Search& search);
    Recompiling(const Recompiling&) = delete;
    Recompiling& operator=(const Recompiling&) = delete;
    ~Recompiling() { search_.deadline_ = deadline_; }

   private:
    Search& search_;
    std::chrono::steady_clock::time_point deadline_;
  };

  static constexpr int kAllSteps = -1;
  void focus(int step) { focus_ = step; }
  // Of the step in focus, or else of the failing step. An accepted edit replaces it.
  const Call& call() const;
  BoundCall bind(const Call& of) const { return {kernel_.contract, of}; }

  // Each returns whether the edited case still fails, and so has become the best.
  bool edit_case(const std::function<void(Case&)>& edit);
  bool edit_steps(const std::function<void(Step&)>& edit);  // Those in focus.

  // Offers runs of 2^k positions, from the end, so that a size keeps its remainder by any tile. A
  // long axis that resists is tried only near its ends.
  void try_ranges(const std::function<std::int64_t()>& length,
                  const std::function<bool(std::int64_t begin, std::int64_t end)>& edit) const;

  bool has_batch(const Call& of) const;
  std::int64_t padded_requests(const Case& of) const;

 private:
  bool attempt(const Case& candidate);
  bool is_same_kind(const Mismatch& other) const;

  Worker& worker_;
  const Kernel& kernel_;
  Failure best_;
  bool restarts_;
  std::chrono::steady_clock::time_point deadline_;
  int focus_ = kAllSteps;
  int runs_ = 0;
  int improvements_ = 0;
  std::unordered_set<std::uint64_t> tried_;
};

// The passes.
void drop_steps(Search& search);
void drop_placements(
    Search& search);  // At once, since a far stride names even an unshrunk finding.
void drop_options(Search& search);
void drop_requests(Search& search);
void shorten_axes(Search& search);
void simplify_arguments(Search& search);

}  // namespace tightlane
