// What a judging command runs: kernels first, then the scenarios that are made of them.
#pragma once

#include "cli/options.h"
#include "fuzz/campaign.h"

namespace tightlane {

class Plan {
 public:
  // Throws if there is nothing to judge.
  Plan(const Options& options, Worker& worker);

  std::size_t size() const;
  void run(const Listener& listener, Results& results);
  // Throws if a kernel or a named check judged nothing: it has not passed.
  void require_judgements(const Results& results) const;

 private:
  std::vector<Entrant> searchers(const std::vector<Kernel>& kernels, const Budget& budget) const;
  std::vector<Entrant> replayers() const;
  void run_scenarios(const Listener& listener, Results& results);

  const Options& options_;
  Worker& worker_;
  CheckSet wanted_;
  std::vector<Kernel> kernels_;
  std::vector<Kernel> scenarios_;
  Budget budget_;
  Budget scenario_budget_;
  std::vector<Entrant> entrants_;
  std::vector<bool> had_work_;  // For each of the results' kernels.
};

}  // namespace tightlane
