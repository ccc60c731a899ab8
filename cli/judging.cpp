// check, fuzz and replay: they differ only in where the cases come from.
#include <sched.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/progress_line.h"
#include "cli/selection.h"
#include "cli/stored_finding.h"
#include "core/case_file.h"
#include "core/error.h"
#include "core/files.h"
#include "core/interrupt.h"
#include "reports/files.h"
#include "reports/terminal.h"
#include "suites/describe.h"

namespace tightlane {
namespace {

constexpr std::int64_t kDefaultCases = 4000;
constexpr std::chrono::seconds kDefaultFuzzTime{60};
constexpr int kMostGpuJobs = 4;  // Processes share a card by turns.

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Budget budget_for(const Options& options, const Target& target) {
  if (options.command == "replay") return {.cases = 1, .draws = 1};
  Budget budget{.jobs = options.jobs.value_or(
                    std::min(usable_cores(), target.is_gpu() ? kMostGpuJobs : INT32_MAX))};
  if (options.seconds) budget.time = std::chrono::duration<double>(*options.seconds);
  if (!options.cases && !options.seconds && options.command == "fuzz")
    budget.time = kDefaultFuzzTime;
  if (options.cases || !budget.time) {
    budget.cases = options.cases.value_or(kDefaultCases);
    budget.draws = 10 * budget.cases + 1000;
  }
  return budget;
}

CheckSet wanted_checks(const Options& options) {
  CheckSet wanted;
  for (const std::string& name : options.checks) wanted.set(check_index(name));
  return options.checks.empty() ? wanted.set() : wanted;
}

std::vector<Entrant> searchers(const Options& options, const Target& target,
                               const std::vector<Kernel>& kernels, const Budget& budget) {
  std::vector<Entrant> entrants;
  for (const Kernel& kernel : kernels) {
    const DriverSetup setup{kernel, Generator(kernel, wanted_checks(options), target.is_gpu()),
                            options.seed, budget.cases};
    if (!setup.generator.has_work()) {
      entrants.push_back({&kernel});
      continue;
    }
    entrants.push_back({&kernel, options.command == "fuzz"
                                     ? fuzz_driver(setup, options.corpus)
                                     : property_driver(setup, !options.without_golden)});
  }
  if (std::ranges::all_of(entrants, [](const Entrant& entrant) { return !entrant.driver; })) {
    const std::string& name = options.checks.front();
    throw Error("check {} judges nothing here: {}", name,
                all_checks()[check_index(name)]->obstacle_for(kernels.front()));
  }
  return entrants;
}

std::vector<Entrant> replayers(const Options& options, const std::vector<Kernel>& kernels) {
  const std::string path = options.case_file.string();
  const Case stored = load_case(options.case_file);
  if (const auto mismatch = judge_stored_outputs(stored)) {
    throw Error("the outputs stored in {} disagree with the reference: {}", path,
                describe_mismatch({op_named(stored.op), stored.conventions}, stored, *mismatch));
  }
  const bool has_own_kernel = std::ranges::count(kernels, stored.kernel, &Kernel::name) > 0;
  std::string obstacle = "no kernel of this run is of op " + stored.op;
  std::vector<Entrant> entrants;
  for (const Kernel& kernel : kernels) {
    if (kernel.schema().name != stored.op || (has_own_kernel && kernel.name != stored.kernel))
      continue;
    if (const std::string reason = why_not_admitted(kernel, stored); reason.empty()) {
      entrants.push_back({&kernel, replay_driver({stored})});
    } else {
      obstacle = fmt::format("kernel {} may not be given it: {}", kernel.name, reason);
    }
  }
  if (entrants.empty()) throw Error("cannot replay {}: {}", path, obstacle);
  return entrants;
}

// A kernel or a named check that judged nothing has not passed.
void require_judgements(const Options& options, const Results& results,
                        const std::vector<bool>& had_work) {
  for (std::size_t index = 0; index < had_work.size(); ++index) {
    const KernelResult& kernel = results.kernels[index];
    if (had_work[index] && kernel.cases == 0)
      throw Error("no case of kernel {} was judged", kernel.kernel);
  }
  for (const std::string& name : options.checks) {
    const int index = check_index(name);
    const auto has_run = [&](const KernelResult& kernel) { return kernel.checks[index].cases > 0; };
    if (std::ranges::none_of(results.kernels, has_run)) {
      throw Error("check {} judged nothing: {}", name,
                  results.kernels.front().checks[index].not_run_because);
    }
  }
}

}  // namespace

int run_judging_command(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const CheckSet wanted = wanted_checks(options);
  const std::unique_ptr<Worker> worker = start_worker(options);
  const Target& target = worker->target();
  const std::vector<Kernel> kernels = select_kernels(*worker, options);
  const Budget budget = budget_for(options, target);
  std::vector<Entrant> entrants = options.command == "replay"
                                      ? replayers(options, kernels)
                                      : searchers(options, target, kernels, budget);
  std::vector<bool> had_work(entrants.size());
  std::transform(entrants.begin(), entrants.end(), had_work.begin(),
                 [](const Entrant& entrant) { return entrant.driver != nullptr; });
  // Now, so that a bad folder does not cost a whole run.
  if (!options.corpus.empty()) require_writable(options.corpus);
  require_writable(options.out / "cases");
  require_writable(options.out);
  remove_reports(options.out);

  Results results{options.command, target.device, worker->device_name(), options.seed};
  ProgressLine line(std::ranges::count(had_work, true));
  // A reader that has gone, as `head` does, must not cost the reports.
  const auto print = [&](const std::string& text) {
    line.clear();
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  };
  const auto found = [&](const Kernel& kernel, Finding& finding, const Case& shrunk) {
    store_finding(options, target, kernel, shrunk, finding);
    print(terminal_finding(finding, results) + "\n");
  };
  const auto conclude = [&] {
    results.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    print(terminal_summary(results));
    write_reports(results, options.out);
    print(fmt::format("Report: {}\n", (options.out / "report.html").string()));
  };
  std::signal(SIGPIPE, SIG_IGN);
  catch_interrupts();
  try {
    run_campaign(*worker, std::move(entrants), wanted, budget,
                 {found, std::bind_front(&ProgressLine::show, &line)}, results);
  } catch (const std::exception&) {
    if (!results.findings.empty()) conclude();
    throw;
  }
  conclude();
  if (!results.findings.empty()) return 1;
  if (interrupt() != 0) return 128 + interrupt();
  require_judgements(options, results, had_work);
  return 0;
}

}  // namespace tightlane
