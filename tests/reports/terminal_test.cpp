#include "reports/terminal.h"

#include <gtest/gtest.h>

#include "reports/text.h"
#include "tests/reports/sample_results.h"

namespace tightlane {
namespace {

using testing::IsSubstring;

TEST(TerminalFinding, SaysWhereAndEndsWithTheCommand) {
  EXPECT_EQ(terminal_finding(sample_finding(), sample_results()),
            R"(FAIL  op grouped_conv  kernel my_conv  check isolation  (device cpu, seed 7)

  out[request 1, token 0, channel 0] is NaN
    expected  1
    got       nan
  Request 0 holds a NaN.

  Shrunk case (from 5 requests, 96 channels):
    2 requests, 1 channel
    x           bfloat16 [2, 1] = [[nan], [1]]
    block_size  1
    out         bfloat16 [2, 1]

  Replay:
    tightlane replay out/cases/a.safetensors --device cpu
)");
}

TEST(TerminalFinding, NamesTheDefectAndMarksOnlyTheFailingStep) {
  Finding finding = sample_finding();
  finding.defect = "conv-mask-multiply";
  finding.steps[0].action = "capture";
  finding.steps.push_back({"replay", {}});
  finding.failing_step = 1;
  const std::string text = terminal_finding(finding, sample_results());
  EXPECT_PRED_FORMAT2(IsSubstring, "kernel my_conv  defect conv-mask-multiply  check", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "Step 0: capture\n", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "Step 1: replay, as step 0  <-- fails\n", text);
}

TEST(TerminalSummary, AlignsKernelsAndNeverRoundsUpToAllJudged) {
  EXPECT_EQ(terminal_summary(sample_results()),
            R"(verdict  kernel                      cases  judged  error/bound
FAIL     my_conv (grouped_conv)         40   99.9%        0.500  fails isolation
pass     fp8_quantize                  460  100.0%        0.000  3 refused: D is odd

Checks not run:
  padding: the op has no padding

2 kernels, 500 cases in 2.0 s (250 cases/s), 1 finding
)");
}

TEST(TerminalSummary, KernelWithoutCasesDidNotRun) {
  Results results = sample_results();
  results.kernels[1].cases = 0;
  results.kernels[1].checks = {{"values", 0, "all refused"}, {"poison", 0, "all refused"}};
  const std::string text = terminal_summary(results);
  EXPECT_PRED_FORMAT2(IsSubstring, "\nnot run  fp8_quantize", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "-  all refused; 3 refused: D is odd\n", text);
}

TEST(TerminalSummary, FindingFailsOnlyTheCopyWithItsDefect) {
  Results results = sample_results();
  results.kernels[0].failing_cases = 0;
  results.findings[0].defect = "faulty";
  const std::string text = terminal_summary(results);
  EXPECT_PRED_FORMAT2(IsSubstring, "\npass     my_conv (grouped_conv)  ", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "\nFAIL     my_conv (grouped_conv) [faulty]", text);
}

TEST(Terminal, UsersTextCannotSteerIt) {
  const std::string hostile = "\x1b[2J\r";
  Results results = sample_results();
  results.kernels[0].kernel = hostile;
  results.kernels[0].refusals[hostile] = 1;
  results.kernels[0].checks[2].not_run_because = hostile;
  Finding& finding = results.findings[0];
  finding.kernel = finding.message = finding.details[0] = finding.hints[0] = hostile;
  finding.steps[0].arguments[0].values = finding.replay_command = hostile;
  const std::string text = terminal_finding(finding, results) + terminal_summary(results);
  EXPECT_EQ(text.find_first_of("\x1b\r"), std::string::npos) << text;
}

TEST(Printable, SpellsOutControlsAndStrayBytes) {
  EXPECT_EQ(printable("a\x1b\n\x7f\u009b"), R"(a\x1b\n\x7f\x9b)");
  EXPECT_EQ(printable("\xff then \xe2\x82 then \xf0"), R"(\xff then \xe2\x82 then \xf0)");
}

TEST(Printable, KeepsQuotesBackslashesAndOtherScripts) {
  const std::string text = R"(tightlane replay 'it'\''s "β" 核' \)";
  EXPECT_EQ(printable(text), text);
}

}  // namespace
}  // namespace tightlane
