#include "core/files.h"
#include "tests/cli/program.h"

namespace tightlane {
namespace {

struct Exposure {
  const char* name;  // A defect.
  const char* check;
  const char* scenario;
};

class Scenarios : public ProgramTest, public testing::WithParamInterface<Exposure> {};

TEST_P(Scenarios, FindADefectInOneOfTheirKernels) {
  const Exposure& exposure = GetParam();
  const Ran ran = tightlane(std::string("check --cases 300 --check ") + exposure.check +
                            " --defect " + exposure.name);
  ASSERT_EQ(ran.status, 1) << ran.output;
  const auto& finding = ran.findings().at(0);
  EXPECT_EQ(finding.at("op"), exposure.scenario);
  EXPECT_EQ(finding.at("check"), exposure.check);
  EXPECT_EQ(shell(finding.at("replay_command")).status, 1);
  EXPECT_EQ(tightlane("replay " + finding.at("case").get<std::string>()).status, 0)
      << "the sound kernels";
}

using UsersKernels = ProgramTest;

TEST_F(UsersKernels, JoinInTreeKernelsInAScenarioButNotEachOther) {
  const std::string defects = (home_directory() / test_device() / "defects").string();
  const Ran ran = tightlane("check --cases 50 --check sequence '" + defects +
                            "/pad-capacity.so' '" + defects + "/commit-wrong-step.so'");
  ASSERT_EQ(ran.findings().size(), 1) << ran.output;
  EXPECT_EQ(ran.findings().at(0).at("kernel"), "speculative_decode:state_commit");
  EXPECT_EQ(shell(ran.findings().at(0).at("replay_command")).status, 1);
}

INSTANTIATE_TEST_SUITE_P(
    Shipped, Scenarios,
    testing::Values(Exposure{"ring-cursor-kept", "sequence", "speculative_decode"},
                    Exposure{"commit-wrong-step", "sequence", "speculative_decode"},
                    Exposure{"replay-stale-slots", "sequence", "speculative_decode"},
                    Exposure{"penalty-last-only", "sequence", "penalised_sampling"},
                    Exposure{"conv-empty-segment", "split", "chunked_causal_conv1d_prefill"},
                    Exposure{"sparse-empty-row", "split", "context_parallel_sparse_mla_decode"}),
    name_of_parameter<Exposure>);

}  // namespace
}  // namespace tightlane
