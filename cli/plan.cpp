#include "cli/plan.h"

#include <sched.h>

#include <algorithm>

#include "cli/selection.h"
#include "core/case_file.h"
#include "core/error.h"
#include "suites/compose.h"
#include "suites/describe.h"

namespace tightlane {
namespace {

constexpr std::int64_t kDefaultCases = 4000;
constexpr std::chrono::seconds kDefaultFuzzTime{60};
constexpr int kMostGpuJobs = 4;        // Processes share a card by turns.
constexpr int kCallsInAScenario = 16;  // Roughly: it gets that much less of a budget.

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Budget budget_for(const Options& options, const Target& target, int divisor) {
  if (options.command == "replay") return {.cases = 1, .draws = 1};
  Budget budget{.jobs = options.jobs.value_or(
                    std::min(usable_cores(), target.is_gpu() ? kMostGpuJobs : INT32_MAX))};
  if (options.seconds) budget.time = std::chrono::duration<double>(*options.seconds);
  if (!options.cases && !options.seconds && options.command == "fuzz")
    budget.time = kDefaultFuzzTime;
  if (options.cases || !budget.time) {
    budget.cases = (options.cases.value_or(kDefaultCases) + divisor - 1) / divisor;
    budget.draws = 10 * budget.cases + 1000;
  }
  if (budget.time) *budget.time /= divisor;
  return budget;
}

CheckSet wanted_checks(const Options& options) {
  CheckSet wanted;
  for (const std::string& name : options.checks) wanted.set(check_index(name));
  return options.checks.empty() ? wanted.set() : wanted;
}

bool has_work(const Entrant& entrant) { return entrant.driver != nullptr; }

bool is_available(const Kernel& kernel) { return kernel.declaration.unavailable.empty(); }

[[noreturn]] void refuse_unavailable(const Kernel& kernel, std::string_view advice = {}) {
  throw Error("kernel {} did not run: {}{}", kernel.name, kernel.declaration.unavailable, advice);
}

KernelResult* result_of(const Kernel& kernel, Results& results) {
  const auto found = std::ranges::find_if(results.kernels, [&](const KernelResult& result) {
    return result.kernel == kernel.name && result.defect == kernel.module.defect;
  });
  return found == results.kernels.end() || kernel.module.is_partner ? nullptr : &*found;
}

}  // namespace

Plan::Plan(const Options& options, Worker& worker)
    : options_(options),
      worker_(worker),
      wanted_(wanted_checks(options)),
      kernels_(select_kernels(worker, options)),
      scenarios_(compose_scenarios(kernels_, worker.kernels())),
      budget_(budget_for(options, worker.target(), 1)) {
  if (std::ranges::none_of(kernels_, is_available)) refuse_unavailable(kernels_.front());
  if (options.command == "replay") {
    entrants_ = replayers();
    return;
  }
  entrants_ = searchers(kernels_, budget_);
  std::erase_if(scenarios_,
                [&](const Kernel& each) { return !wanted_[check_index(each.scenario->check)]; });
  const bool kernels_have_work = std::ranges::any_of(entrants_, has_work);
  if (!kernels_have_work && scenarios_.empty()) {
    const std::string& name = options.checks.front();
    const std::string_view obstacle =
        all_checks()[check_index(name)]->obstacle_for(kernels_.front());
    throw Error("check {} judges nothing here: {}", name,
                obstacle.empty() ? kNoScenario : obstacle);
  }
  scenario_budget_ =
      budget_for(options, worker.target(), kernels_have_work ? kCallsInAScenario : 1);
  if (kernels_have_work && !scenarios_.empty() && budget_.time && scenario_budget_.time)
    *budget_.time -= *scenario_budget_.time;
}

std::size_t Plan::size() const { return std::ranges::count_if(entrants_, has_work); }

std::vector<Entrant> Plan::searchers(const std::vector<Kernel>& kernels,
                                     const Budget& budget) const {
  std::vector<Entrant> entrants;
  for (const Kernel& kernel : kernels) {
    const DriverSetup setup{kernel,
                            Generator(kernel, wanted_, worker_.target().is_gpu(), options_.seed),
                            options_.seed, budget.cases};
    Entrant& entrant = entrants.emplace_back(Entrant{&kernel});
    if (!setup.generator.has_work() || !is_available(kernel)) continue;
    entrant.driver = options_.command == "fuzz" ? fuzz_driver(setup, options_.corpus)
                                                : property_driver(setup, !options_.without_golden);
  }
  return entrants;
}

std::vector<Entrant> Plan::replayers() const {
  const std::string path = options_.case_file.string();
  const Case stored = load_case(options_.case_file);
  if (const auto mismatch = judge_stored_outputs(stored)) {
    throw Error("the outputs stored in {} disagree with the reference: {}", path,
                describe_mismatch({op_named(stored.op), stored.conventions}, stored, *mismatch));
  }
  const bool has_own_kernel = std::ranges::count(kernels_, stored.kernel, &Kernel::name) > 0;
  std::string obstacle = "no kernel of this run is of op " + stored.op;
  std::vector<Entrant> entrants;
  for (const auto* kernels : {&kernels_, &scenarios_}) {
    for (const Kernel& kernel : *kernels) {
      if (kernel.schema().name != stored.op || (has_own_kernel && kernel.name != stored.kernel))
        continue;
      if (!is_available(kernel)) refuse_unavailable(kernel);
      if (const std::string reason = why_not_admitted(kernel, stored); reason.empty()) {
        entrants.push_back({&kernel, replay_driver({stored})});
      } else {
        obstacle = fmt::format("kernel {} may not be given it: {}", kernel.name, reason);
      }
    }
  }
  if (entrants.empty()) throw Error("cannot replay {}: {}", path, obstacle);
  return entrants;
}

void Plan::run(const Listener& listener, Results& results) {
  for (const Entrant& entrant : entrants_) had_work_.push_back(has_work(entrant));
  run_campaign(worker_, std::move(entrants_), wanted_, budget_, listener, results);
  if (options_.command != "replay") run_scenarios(listener, results);
}

void Plan::run_scenarios(const Listener& listener, Results& results) {
  const auto each_tally = [&](const Kernel& scenario, const auto& change) {
    for (const Kernel& member : scenario.members) {
      if (KernelResult* result = result_of(member, results))
        change(result->checks[check_index(scenario.scenario->check)]);
    }
  };
  const auto excuse = [&](const Kernel& scenario, const std::string& reason) {
    each_tally(scenario, [&](CheckTally& tally) { tally = {tally.check, 0, reason}; });
  };
  // It would only find the same fault again, in a larger case.
  std::erase_if(scenarios_, [&](const Kernel& scenario) {
    const bool has_failed = std::ranges::any_of(scenario.members, [&](const Kernel& member) {
      const KernelResult* result = result_of(member, results);
      return result != nullptr && result->failing_cases > 0;
    });
    if (has_failed) excuse(scenario, "a kernel of its scenario already fails alone");
    return has_failed;
  });
  const std::size_t first = results.kernels.size();
  run_campaign(worker_, searchers(scenarios_, scenario_budget_), wanted_, scenario_budget_,
               {listener.found, [](const Progress&) {}}, results);
  // One that its members all refuse is shown as not run, but they were judged alone.
  had_work_.resize(results.kernels.size(), false);
  for (const bool failures : {false, true}) {
    for (std::size_t index = 0; index < scenarios_.size(); ++index) {
      const KernelResult ran = results.kernels[first + index];
      if (failures && ran.failing_cases > 0)
        excuse(scenarios_[index], "see the finding of its scenario");
      if (failures || ran.cases == 0) continue;
      each_tally(scenarios_[index],
                 [&](CheckTally& tally) { tally = {tally.check, tally.cases + ran.cases}; });
    }
  }
}

void Plan::require_judgements(const Results& results) const {
  for (std::size_t index = 0; index < had_work_.size(); ++index) {
    const KernelResult& kernel = results.kernels[index];
    if (had_work_[index] && kernel.cases == 0) {
      throw Error("no case of kernel {} was judged: {}", kernel.kernel,
                  kernel.checks.front().not_run_because);
    }
  }
  // To name a device is to ask only for the kernels that it has, and no release has every kernel.
  for (const Kernel& kernel : kernels_) {
    const bool lacks_gpu = kernel.declaration.device == "cuda" && !worker_.target().is_gpu();
    const bool is_excused = lacks_gpu ? options_.device != "auto" : !kernel.module.engine.empty();
    if (!is_available(kernel) && !is_excused && options_.command != "replay")
      refuse_unavailable(kernel, lacks_gpu ? "; --device cpu asks for the others alone" : "");
  }
  for (const std::string& name : options_.checks) {
    const auto is_its_run = [&](const CheckTally& tally) {
      return tally.check == name && tally.cases > 0;
    };
    if (std::ranges::none_of(results.kernels, [&](const KernelResult& kernel) {
          return std::ranges::any_of(kernel.checks, is_its_run);
        })) {
      throw Error("check {} judged nothing: {}", name,
                  results.kernels.front().checks[check_index(name)].not_run_because);
    }
  }
}

}  // namespace tightlane
