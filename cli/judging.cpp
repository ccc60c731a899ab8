// check, fuzz and replay: they differ only in where the cases come from.
#include <fmt/core.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/plan.h"
#include "cli/progress_line.h"
#include "cli/selection.h"
#include "cli/stored_finding.h"
#include "core/files.h"
#include "core/interrupt.h"
#include "reports/files.h"
#include "reports/terminal.h"

namespace tightlane {

int run_judging_command(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::unique_ptr<Worker> worker = start_worker(options);
  const Target& target = worker->target();
  Plan plan(options, *worker);
  // Now, so that a bad folder does not cost a whole run.
  if (!options.corpus.empty()) require_writable(options.corpus);
  require_writable(options.out / "cases");
  require_writable(options.out);
  remove_reports(options.out);

  Results results{options.command, target.device, worker->device_name(), options.seed};
  ProgressLine line(plan.size());
  // A reader that has gone, as `head` does, must not cost the reports.
  const auto print = [&](const std::string& text) {
    line.clear();
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  };
  const auto found = [&](const Kernel& kernel, Finding& finding, const Failure& shrunk) {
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
    plan.run({found, std::bind_front(&ProgressLine::show, &line)}, results);
  } catch (const std::exception&) {
    if (!results.findings.empty() || !results.undeployed_findings.empty()) conclude();
    throw;
  }
  conclude();
  if (!results.findings.empty()) return 1;
  if (interrupt() != 0) return 128 + interrupt();
  plan.require_judgements(results);
  return 0;
}

}  // namespace tightlane
