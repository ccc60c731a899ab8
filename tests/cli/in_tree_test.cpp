#include <set>

#include "reference/scenario.h"
#include "tests/cli/program.h"

namespace tightlane {
namespace {

class InTreeKernels : public ProgramTest {
 protected:
  void expect_conformance(const std::string& device) {
    const Ran ran = shell("tightlane check --device " + device);
    ASSERT_EQ(ran.status, 0) << ran.output;
    std::set<std::string> ops;
    for (const auto& kernel : ran.results.at("kernels")) {
      SCOPED_TRACE(kernel.at("kernel").get<std::string>());
      ops.insert(kernel.at("op"));
      const bool is_scenario = kernel.at("checks").size() == 1;
      EXPECT_EQ(kernel.at("cases"), is_scenario ? 250 : 4000);
      EXPECT_GE(kernel.at("production_cases"), is_scenario ? 0 : 2);
      EXPECT_TRUE(kernel.at("refusals").empty()) << kernel.at("refusals");
      // A bound that lets anything through would pass too.
      EXPECT_GE(
          kernel.at("sharp_elements").get<double>() / kernel.at("owed_elements").get<double>(),
          0.9);
    }
    EXPECT_EQ(ops.size(), all_ops().size() + all_scenarios().size());
  }
};

TEST_F(InTreeKernels, ConformUnderSharpBoundsAndRefuseNoValidCase) {
  expect_conformance(test_device());
}
TEST_F(InTreeKernels, ConformWithWavesOf64) { expect_conformance("cpu64"); }

TEST_F(InTreeKernels, SurviveFuzzing) {
  const Ran ran = tightlane("fuzz --seed 1 --cases 300");
  EXPECT_EQ(ran.status, 0) << ran.output;
  EXPECT_GT(ran.results.at("cases"), 300 * all_ops().size());
}

TEST_F(InTreeKernels, AreTimedBesideTheCopyCeiling) {
  const Ran ran = tightlane("bench --op kv_store --op pad_batch");
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.output, testing::ContainsRegex("copy ceiling [0-9]+ GB/s"));
  EXPECT_THAT(ran.output,
              testing::ContainsRegex("kv_store +Llama 3, e4m3fn( +[0-9.]+){4} +[0-9]+%"));
  EXPECT_THAT(ran.output, testing::HasSubstr("on host"));
}

}  // namespace
}  // namespace tightlane
