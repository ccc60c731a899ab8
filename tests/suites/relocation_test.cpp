// The in-tree kernels stand in for ones that take contiguous pools alone.
#include <gmock/gmock.h>

#include "core/files.h"
#include "suites/examiner.h"
#include "suites/relocation.h"
#include "tests/cli/program.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

struct Tally {
  int relocated = 0;
  int failed = 0;
};

std::map<std::string, Tally> far_runs(const std::filesystem::path& module) {
  Worker worker({test_device(), {{module}}, std::chrono::seconds(10)});
  std::map<std::string, Tally> tallies;
  for (Kernel& kernel : worker.kernels()) {
    if (!kernel.schema().axis_with(AxisRole::kSlot) && !kernel.schema().axis_with(AxisRole::kPool))
      continue;
    kernel.declaration.contiguous["*"] = true;
    const Generator generator(kernel, CheckSet().set(check_index("far")), false);
    for (int seed = 0; generator.has_work() && seed < 40; ++seed) {
      const Case drawn = generator.draw(seeded_choices(seed)).drawn;
      if (!Relocation::of(kernel.schema(), drawn.steps.back().call)) continue;
      Tally& tally = tallies[kernel.name];
      ++tally.relocated;
      if (examine(worker, kernel, drawn).failure && ++tally.failed > 0) break;
    }
  }
  return tallies;
}

TEST(RelocatedPools, SoundKernelsConform) {
  const auto tallies = far_runs(home_directory() / test_device() / "kernels.so");
  for (const auto& [kernel, tally] : tallies) EXPECT_EQ(tally.failed, 0) << kernel;
  for (const char* kernel : {"kv_store", "paged_attention", "gated_delta_decode"})
    EXPECT_GT(tallies.at(kernel).relocated, 5) << kernel;
}

TEST(RelocatedPools, NarrowOffsetsAreCaught) {
  const auto tallies =
      far_runs(home_directory() / "../tests" / test_device() / "narrow_offsets.so");
  EXPECT_GE(tallies.size(), 10);
  for (const auto& [kernel, tally] : tallies) EXPECT_EQ(tally.failed, 1) << kernel;
}

}  // namespace
}  // namespace tightlane
