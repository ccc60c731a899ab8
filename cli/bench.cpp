#include "suites/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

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
  fmt::print("\n{:26}{:44}{:>8}{:>10}{:>11}{:>9}{:>12}\n", "kernel", "shape", "batch", "MB",
             "time (us)", "GB/s", "of ceiling");
  for (const Kernel& kernel : kernels) {
    const std::vector<Production>& shapes = kernel.contract.op->production;
    std::vector<std::future<Workload>> drawn(shapes.size());
    std::ranges::transform(shapes, drawn.begin(), [&](const Production& shape) {
      return std::async(std::launch::async, workload_of, std::cref(kernel), std::cref(shape),
                        worker->target().is_gpu());
    });
    for (const std::future<Workload>& each : drawn) each.wait();  // Nothing else runs while timing.
    for (std::size_t index = 0; index < shapes.size(); ++index) {
      const Workload workload = drawn[index].get();
      const double seconds = seconds_for(*worker, kernel, workload);
      const auto bytes = static_cast<double>(workload.bytes);
      fmt::print("{:26}{:44}{:>8}{:>10.2f}{:>11.1f}{:>9.1f}{:>12}\n", kernel.name,
                 shapes[index].name, workload.requests, bytes / 1e6, seconds * 1e6,
                 bytes / seconds / 1e9,
                 kernel.schema().on_host ? "on host"
                                         : fmt::format("{:.0f}%", 100 * bytes / seconds / ceiling));
      std::fflush(stdout);
    }
  }
  return 0;
}

}  // namespace tightlane
