// Faults that shipped: each must be found by drawn cases alone, shrink, and replay.
#include "core/case_file.h"
#include "tests/cli/program.h"

namespace tightlane {
namespace {

struct Defect {
  const char* name;
  const char* check;
  std::int64_t most_elements;  // In all the tensors of the shrunk case.
};

class Defects : public ProgramTest, public testing::WithParamInterface<Defect> {
 protected:
  void expect_found(const std::string& command) {
    // A GPU's worker is slow to start, and the cases are the same.
    for (int seed = 0; seed < (test_device().starts_with("cpu") ? 3 : 1); ++seed) {
      const Ran ran = tightlane(command + " --cases 4000 --defect " + GetParam().name + " --seed " +
                                std::to_string(seed));
      ASSERT_EQ(ran.status, 1) << ran.output;
      ASSERT_THAT(ran.failed_checks(), testing::Contains(testing::MatchesRegex(GetParam().check)))
          << ran.output;
      // A card does not lose a race every time, so there it need not shrink or replay.
      if (!test_device().starts_with("cpu") && GetParam().check == std::string("stream")) continue;
      for (const auto& finding : ran.findings()) expect_small_and_replayable(finding);
    }
  }

  void expect_small_and_replayable(const nlohmann::json& finding) {
    const Case shrunk = load_case(scratch / finding.at("case").get<std::string>());
    ASSERT_EQ(shrunk.steps.size(), 1);
    std::int64_t elements = 0;
    for (const Argument& argument : shrunk.steps[0].call.arguments) {
      elements += argument.tensor() != nullptr ? argument.tensor()->size() : 0;
    }
    EXPECT_LE(elements, GetParam().most_elements) << finding.at("steps");
    if (GetParam().name == std::string("verify-pad-first-only")) {
      EXPECT_EQ(shrunk.steps[0].call.tensor("slots"), Tensor::of(DType::kInt32, {2}, {-1, -1}));
    }
    const Ran replayed = shell(finding.at("replay_command"));
    ASSERT_EQ(replayed.status, 1) << replayed.output;
    EXPECT_EQ(replayed.findings().at(0).at("message"), finding.at("message"));
    EXPECT_EQ(tightlane("replay " + finding.at("case").get<std::string>()).status, 0)
        << "the sound kernel";
  }
};

TEST_P(Defects, AreFoundByCheck) { expect_found("check --no-golden"); }
TEST_P(Defects, AreFoundByFuzz) { expect_found("fuzz"); }

INSTANTIATE_TEST_SUITE_P(
    Shipped, Defects,
    testing::Values(
        Defect{"conv-mask-multiply", "isolation", 10}, Defect{"fp8-nosat", "specials", 3},
        Defect{"mla-store-nosat", "specials", 10}, Defect{"selector-nan-row", "specials", 6},
        Defect{"verify-pad-first-only", "padding", 17}, Defect{"pad-endpoint-short", "values", 6},
        Defect{"pad-capacity", "reject", 4}, Defect{"bias-unbounded", "values", 14},
        Defect{"repetition-unbounded", "values", 12}, Defect{"kv-scale-nonfinite", "reject", 5},
        Defect{"mla-stale-signature", "signature", 8},
        // A row of these ops has 576 elements, and the fault needs 17 heads.
        Defect{"sparse-local-heads", "footprint", 20000},
        Defect{"sparse-empty-row", "padding", 2000}, Defect{"sparse-lse-base", "values", 2400},
        Defect{"conv-empty-segment", "padding", 30}, Defect{"replay-stale-slots", "footprint", 16},
        // The step that it commits is dead, so either name is right.
        Defect{"commit-wrong-step", "values|poison", 12},
        Defect{"ring-cursor-kept", "footprint", 10}, Defect{"load-not-awaited", "stream", 10},
        Defect{"penalty-last-only", "values", 30},
        Defect{"mrope-stale-delta", "footprint|poison", 12},
        Defect{"embed-rows-shifted", "reject", 10}, Defect{"token-id-unchecked", "reject", 6}),
    name_of_parameter<Defect>);

}  // namespace
}  // namespace tightlane
