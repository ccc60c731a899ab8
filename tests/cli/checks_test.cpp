// Every check has a kernel that fails it, and kernels that are only different pass them all.
#include "tests/cli/program.h"

namespace tightlane {
namespace {

using testing::Contains;
using testing::HasSubstr;

struct Fault {
  const char* name;
  const char* check;
  const char* says;
  bool needs_cpu = false;  // A GPU does not see it, or not every time.
  const char* options = "";
};

class Faults : public ProgramTest, public testing::WithParamInterface<Fault> {};

TEST_P(Faults, AreFoundUnderTheirCheck) {
  const Fault& fault = GetParam();
  if (fault.needs_cpu && !test_device().starts_with("cpu"))
    GTEST_SKIP() << "it needs the CPU executor";
  const Ran ran = faulty(std::string("check --no-golden --kernel ") + fault.name + fault.options);
  ASSERT_EQ(ran.status, 1) << ran.output;
  EXPECT_THAT(ran.failed_checks(), Contains(fault.check)) << ran.output;
  EXPECT_THAT(ran.output, HasSubstr(fault.says));
  EXPECT_EQ(shell(ran.findings().at(0).at("replay_command")).status, 1);
}

INSTANTIATE_TEST_SUITE_P(
    Planted, Faults,
    testing::Values(
        Fault{"drops_fourth_tap", "values", "out[request 0, token 3, channel 0] is 0, not 1"},
        Fault{"coarser_than_declared", "values", "conforms if intermediates round to bfloat16"},
        Fault{"skips_tail", "footprint", "out[request 0, token 0, channel 4] was not written"},
        Fault{"writes_past_end", "footprint", "writes past the end of out, at byte 4 of its 4"},
        Fault{"clobbers_input", "footprint", "x[request 0, token 0, channel 0] became 7"},
        Fault{"undeclared_null_block", "footprint", "conforms under pad_slot = null_block"},
        Fault{"hides_nan", "specials", "is 0, not nan"},
        Fault{"stores_padding", "padding", "but must not change"},
        Fault{"blends_old_entry", "poison", "is nan, not 0"},
        Fault{"multiplies_mask", "isolation", "out[request 1, token 0, channel 0] is nan"},
        Fault{"order_by_batch", "isolation", "but the same inputs gave"},
        Fault{"order_by_call", "repeat", "in step 0"},
        Fault{"clears_without_barrier", "repeat", "(schedule)", true},
        Fault{"assumes_dense_rows", "layout", "strides ["},
        Fault{"escapes_capture", "replay", "capture", false, " --check replay"},
        Fault{"default_stream", "stream", "late", false, " --check stream"},
        Fault{"shares_scratch", "stream", "overlap", true},
        Fault{"assumes_zeroed_workspace", "workspace", "(workspace)"},
        Fault{"leaves_dirt", "workspace", "left over"},
        Fault{"one_uniform_for_all", "distribution", "draws from one row"},
        Fault{"short_uniforms", "distribution", "draws from one row"},
        Fault{"caps_grid", "far", "is 0, not"},
        Fault{"accepts_anything", "reject", "the kernel accepts invalid input"},
        Fault{"refuses_large_scales", "reject", "the kernel refuses valid input"},
        Fault{"accepts_bad_scales", "reject", "the kernel accepts invalid input"},
        Fault{"reads_past_end", "crash", "reads 4 bytes past the end of x", true},
        Fault{"half_reach_barrier", "crash", "that others never reach", true},
        Fault{"wild_pointer", "crash", "the kernel faults"},
        Fault{"aborts", "crash", "killed by signal 6"}),
    name_of_parameter<Fault>);

using Checks = ProgramTest;

TEST_F(Checks, AHangIsAFindingAndTheRunGoesOn) {
  const Ran ran =
      faulty("check --cases 100 --jobs 1 --timeout 500ms --kernel hangs --kernel honest");
  ASSERT_EQ(ran.status, 1) << ran.output;
  EXPECT_THAT(ran.output, HasSubstr("the kernel hangs"));
  ASSERT_EQ(ran.findings().size(), 1);
  EXPECT_EQ(ran.results.at("kernels").at(0).at("cases"), 100);
}

TEST_F(Checks, AHangThatDoesNotRecurIsStillAFinding) {
  const Ran ran =
      faulty("check --cases 600 --jobs 1 --timeout 2s --check values --kernel hangs_once");
  ASSERT_EQ(ran.status, 1) << ran.output;
  EXPECT_THAT(ran.failed_checks(), testing::ElementsAre("crash"));
  EXPECT_THAT(ran.output, HasSubstr("did not fail again"));
}

TEST_F(Checks, AKernelThatANamedCheckDoesNotSuitIsShownAsNotRun) {
  const Ran ran = tightlane("check --cases 50 --check padding --op grouped_conv --op kv_store");
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(ran.results.at("kernels").at(0).at("verdict"), "not_run");
}

TEST_F(Checks, AFailureThatNeedsAnEarlierCaseKeepsIt) {
  const Ran ran = faulty("check --no-golden --jobs 1 --kernel keeps_block_size");
  ASSERT_EQ(ran.status, 1) << ran.output;
  EXPECT_EQ(ran.findings().at(0).at("steps").size(), 2) << ran.output;
  EXPECT_EQ(shell(ran.findings().at(0).at("replay_command")).status, 1);
}

TEST_F(Checks, KernelsThatKeepTheirOwnPromisesPass) {
  const Ran ran = faulty("check --cases 2000 --kernel 'honest*'");
  EXPECT_EQ(ran.status, 0) << ran.output;
  const auto has_all_cases = [](const auto& kernel) { return kernel.at("cases") == 2000; };
  EXPECT_EQ(std::ranges::count_if(ran.results.at("kernels"), has_all_cases), 11);
}

TEST_F(Checks, RefusalsAreShownByCauseAndNotCounted) {
  const Ran ran = faulty("check --cases 100 --kernel honest_store");
  EXPECT_EQ(ran.results.at("cases"), 100);
  EXPECT_GT(ran.results.at("kernels").at(0).at("refusals").at("FP8 is not supported"), 100);
}

TEST_F(Checks, AKernelThatRefusesEverythingHasNotPassed) {
  const Ran ran = faulty("check --cases 50 --kernel refuses_all");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.output, HasSubstr("no case of kernel refuses_all was judged"));
}

TEST_F(Checks, OnlyTheNamedCheckTwistsCases) {
  EXPECT_EQ(
      faulty("check --no-golden --cases 500 --kernel assumes_dense_rows --check isolation").status,
      0);
  EXPECT_EQ(faulty("check --cases 500 --kernel assumes_dense_rows --check layout").status, 1);
}

}  // namespace
}  // namespace tightlane
