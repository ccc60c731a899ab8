// One kernel's account of a run. Given the same trials in order, it comes to the same result.
#pragma once

#include <atomic>
#include <set>
#include <unordered_set>

#include "core/results.h"
#include "suites/check.h"
#include "suites/examiner.h"

namespace tightlane {

struct Record {
  std::uint64_t fingerprint;
  CheckSet twists;
  bool is_production;
  bool is_deployed;
  Examination examination;
};

class Ledger {
 public:
  Ledger(const Kernel& kernel, CheckSet wanted) : kernel_(kernel), wanted_(wanted) {}

  // Returns whether the record has a failure unlike those before, which is worth shrinking.
  bool enter(const Record& record);
  // Of the last record. Returns whether it is the kernel's first finding under that check.
  bool enter_finding(const Finding& finding);

  std::int64_t cases() const { return result_.cases; }
  // More cases would only show the same faults again.
  bool has_failed_enough() const;
  // The same holds for some kinds of case, which then need not run. Any thread may ask.
  bool skips(CheckSet twists, bool is_deployed) const;
  KernelResult result() const;

 private:
  struct Failures {
    bool enter(const Failure& failure);
    void forget_last();

    using Kind = std::tuple<Symptom, std::string>;
    std::set<Kind> kinds;
    Kind last_kind;
    int last_weight = 0;
    std::set<std::string> checks;
    int weight = 0;
  };

  // Why its cases say nothing of the kernel; empty if they do.
  std::string why_void() const;
  std::string_view why_not_run(const Check& check, bool is_wanted) const;

  const Kernel& kernel_;
  CheckSet wanted_;
  KernelResult result_;
  Accuracy accuracy_;
  bool has_judged_deployed_ = false;
  std::array<std::int64_t, CheckSet().size()> check_cases_{};
  std::unordered_set<std::uint64_t> seen_;
  // Apart, so that a fault outside the deployed sizes neither hides one inside nor ends the run.
  Failures deployed_;
  Failures undeployed_;
  CheckSet last_twists_;
  std::atomic<bool> skips_undeployed_ = false;
  std::atomic<CheckSet> retired_;  // Twists whose fault would hide every other.
};

}  // namespace tightlane
