#include "suites/bench.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/selection.h"

namespace tightlane {

int run_bench(const Options& options) {
  const std::unique_ptr<Worker> worker = start_worker(options);
  const std::vector<Kernel> kernels = select_kernels(*worker, options);
  const double ceiling = copy_ceiling(*worker, kernels.front());
  fmt::print("{}: copy ceiling {:.0f} GB/s, bytes read and written\n", worker->device_name(),
             ceiling / 1e9);
  if (!worker->target().is_gpu()) {
    fmt::print(
        "These are times of checked code on fibers, at cut batch sizes: they say nothing of a "
        "GPU.\n");
  }
  fmt::print("\n{:26}{:32}{:>8}{:>10}{:>11}{:>9}{:>12}\n", "kernel", "shape", "batch", "MB",
             "time (us)", "GB/s", "of ceiling");
  for (const Kernel& kernel : kernels) {
    for (const Production& shape : kernel.contract.op->production) {
      const Timing timing = time_kernel(*worker, kernel, shape);
      const double rate = static_cast<double>(timing.bytes) / timing.seconds;
      fmt::print(
          "{:26}{:32}{:>8}{:>10.2f}{:>11.1f}{:>9.1f}{:>12}\n", kernel.name, shape.name,
          timing.requests, static_cast<double>(timing.bytes) / 1e6, timing.seconds * 1e6,
          rate / 1e9,
          kernel.schema().on_host ? "on host" : fmt::format("{:.0f}%", 100 * rate / ceiling));
      std::fflush(stdout);
    }
  }
  return 0;
}

}  // namespace tightlane
