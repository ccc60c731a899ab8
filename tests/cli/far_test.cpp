#include <sys/resource.h>

#include "tests/cli/program.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

class NarrowOffsets : public ProgramTest, public testing::WithParamInterface<std::string> {};

TEST_P(NarrowOffsets, AreFoundByFarInLittleMemory) {
  const std::string module = test_module(test_device(), "narrow_offsets");
  const Ran ran = tightlane("check --check far --cases 300 --jobs 1 --timeout 2s --op " +
                            GetParam() + " " + module);
  ASSERT_EQ(ran.status, 1) << ran.output;
  EXPECT_THAT(ran.failed_checks(), testing::Each("far"));
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  if (test_device() == "cpu")
    EXPECT_LT(used.ru_maxrss, 512 << 10) << "KiB, in the program or in its worker";
}

std::vector<std::string> device_ops() {
  std::vector<std::string> names;
  for (const Op& op : all_ops()) {
    if (!op.schema.on_host) names.push_back(op.schema.name);
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Ops, NarrowOffsets, testing::ValuesIn(device_ops()), EachOp::name);

}  // namespace
}  // namespace tightlane
