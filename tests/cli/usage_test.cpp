#include "core/case_file.h"
#include "core/files.h"
#include "tests/cli/program.h"

namespace tightlane {
namespace {

using testing::HasSubstr;

class Usage : public ProgramTest {
 protected:
  void expect_error(const std::string& arguments, const std::string& cause) {
    const Ran ran = shell("tightlane " + arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.output, HasSubstr(cause));
  }
  std::size_t corpus_size() const { return files_under(scratch / "corpus", kCaseExtension).size(); }
};

TEST_F(Usage, MistakesExitWith2AndNameTheCause) {
  expect_error("", "A command is required");
  expect_error("chek", "chek");
  expect_error("check --op groupd_conv", "--op groupd_conv matches no op");
  expect_error("check --defect 'none*'", "--defect none* matches no defect");
  expect_error("check --check speed", "`speed` is not a check");
  expect_error("check --cases 0", "--cases");
  expect_error("check --seed -1", "--seed");
  expect_error("check --time soon", "--time");
  expect_error("check --device tpu", "tpu");
  expect_error("check --op pad_batch --check replay", "the op runs on the host");
  expect_error("check --out output/below", "output/below");
  expect_error("replay missing.safetensors", "cannot open the case missing.safetensors");
}

TEST_F(Usage, ASourceThatCannotBeUsedIsNamed) {
  write_file(scratch / "text.so", "not a library");
  write_file(scratch / "kernel.txt", "");
  expect_error("check missing.so", "missing.so does not exist");
  expect_error("check text.so", "cannot load");
  expect_error("check kernel.txt", "a SOURCE is a .py, .cu");
  expect_error("check --device cpu " + test_module("cpu64"), "was built for device cpu64, not cpu");
}

TEST_F(Usage, AnAbsentDeviceSaysSo) {
  const Ran ran = shell("CUDA_VISIBLE_DEVICES=-1 tightlane check --device cuda");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.output, HasSubstr("device cuda is absent: "));
  EXPECT_THAT(shell("HIP_VISIBLE_DEVICES=-1 tightlane check --device hip").output,
              HasSubstr("device hip is absent: "));
}

TEST_F(Usage, ExplainPrintsTheContractThatTheManualHas) {
  const Ran ran = shell("tightlane explain kv_store");
  EXPECT_THAT(ran.output, HasSubstr("| `slots` | in | int32, int64 | [N] |"));
  EXPECT_THAT(shell("tightlane explain all").output, HasSubstr(ran.output));
  expect_error("explain kv_stor", "`kv_stor` is not an op");
}

TEST_F(Usage, ListsHaveALineEachWithTheNameFirst) {
  const auto names = [&](const std::string& topic) {
    return shell("tightlane list " + topic + " | cut -d' ' -f1 | xargs").output;
  };
  EXPECT_EQ(names("devices"), "cpu cpu64 cuda hip\n");
  EXPECT_EQ(
      names("checks"),
      "signature values footprint specials padding poison isolation repeat layout workspace replay "
      "stream far distribution reject split sequence crash\n");
  EXPECT_EQ(names("kernels --op pad_batch"),
            "pad_batch_collapsed pad_batch_uniform pad_batch_dummy_request\n");
  EXPECT_THAT(names("ops"), HasSubstr(" grouped_conv kv_store "));
  EXPECT_THAT(names("defects"), HasSubstr(" fp8-nosat "));
}

TEST_F(Usage, TheSameSeedGivesTheSameResultsWhateverTheJobs) {
  const auto results = [&](const std::string& more) {
    nlohmann::json all =
        tightlane("check --cases 700 --defect 'pad-*' --defect 'conv-*' " + more).results;
    all.erase("seconds");
    all.erase("seed");
    return all;
  };
  EXPECT_EQ(results("--seed 5 --jobs 1"), results("--seed 5 --jobs 3"));
  EXPECT_NE(results("--seed 5"), results("--seed 6"));
}

TEST_F(Usage, ARunWritesEveryReport) {
  const Ran ran = tightlane("check --defect conv-mask-multiply");
  EXPECT_EQ(ran.results.at("format"), 1);
  EXPECT_THAT(read_file(scratch / "tightlane-out/junit.xml"), HasSubstr("<failure"));
  EXPECT_THAT(read_file(scratch / "tightlane-out/report.html"),
              HasSubstr("out[request 1, token 0, channel 0]"));
  const auto& map = ran.findings().at(0).at("heat_map");
  EXPECT_EQ(map.at("rows").at(0).at("owner"), "request 0");
  EXPECT_EQ(map.at("rows").at(1).at("owner"), "request 1");
  EXPECT_EQ(map.at("cells").at("state").at(1), "wrong");
}

TEST_F(Usage, AReplayKeepsTheReportThatItCameFrom) {
  const Ran ran = tightlane("check --defect fp8-nosat");
  const std::string report = read_file(scratch / "tightlane-out/report.html");
  ASSERT_EQ(shell(ran.findings().at(0).at("replay_command")).status, 1);
  EXPECT_EQ(read_file(scratch / "tightlane-out/report.html"), report);
}

TEST_F(Usage, OddNamesStayTextInFileNamesAndCommands) {
  const Ran ran = faulty("check --kernel 'it*' --out \"-it's \\$(odd)\"");
  ASSERT_EQ(ran.status, 1) << ran.output;
  const auto results = nlohmann::json::parse(read_file(scratch / "-it's $(odd)/results.json"));
  const Ran replayed = shell(results.at("findings").at(0).at("replay_command"));
  EXPECT_EQ(replayed.findings().at(0).at("kernel"), "it's <b>$(odd)</b>");
}

TEST_F(Usage, ACorpusGrowsAndIsNotGrownAgain) {
  const std::string fuzz = "fuzz --op selector_walk --corpus corpus --seed 1 --cases ";
  ASSERT_EQ(tightlane(fuzz + "1000").status, 0);
  const std::size_t grown = corpus_size();
  EXPECT_GT(grown, 20);
  EXPECT_LT(grown, 500);
  // The stored cases come first, then their choices: neither shows anything new.
  ASSERT_EQ(tightlane(fuzz + std::to_string(grown)).status, 0);
  EXPECT_EQ(corpus_size(), grown);
}

TEST_F(Usage, AStoredCorpusCaseIsJudgedFirst) {
  const Ran found = tightlane("check --defect verify-pad-first-only");
  std::filesystem::create_directories(scratch / "corpus/gated_delta_verify");
  std::filesystem::copy(scratch / found.findings().at(0).at("case").get<std::string>(),
                        scratch / "corpus/gated_delta_verify");
  EXPECT_EQ(tightlane("fuzz --defect verify-pad-first-only --corpus corpus --cases 1").status, 1);
}

TEST_F(Usage, ReplayRefusesACaseThatBreaksAPrecondition) {
  Case stored =
      load_case(home_directory() / "golden/gated_delta_verify/witness-snapshots.safetensors");
  stored.steps[0].expected = {};
  stored.steps[0].call.tensor("slots").set_code(0, 99);
  save_case(stored, scratch / "bad.safetensors");
  expect_error("replay bad.safetensors", "slots[0] is 99");
}

TEST_F(Usage, ReplayNoticesStoredOutputsThatAreWrong) {
  Case stored = load_case(home_directory() / "golden/fp8_quantize/witness-scaled.safetensors");
  stored.steps[0].expected.tensor("out").set_code(0, 0);
  save_case(stored, scratch / "bad.safetensors");
  expect_error("replay bad.safetensors",
               "disagree with the reference: out[row 0, channel 0] is 0, not 1");
}

TEST_F(Usage, ClosedStreamsChangeNoVerdict) {
  EXPECT_EQ(tightlane("check --op kv_store --cases 200 <&- >&- 2>&-").status, 0);
  EXPECT_EQ(shell("tightlane check --defect 'pad-*' | true").findings().size(), 2);
}

TEST_F(Usage, TheShortestRunJudgesEveryKernel) {
  EXPECT_EQ(tightlane("check --time 1ms").status, 0);
}

TEST_F(Usage, ADamagedCorpusFileIsNamedAndLeftAlone) {
  write_file(scratch / "corpus/kv_store/empty.safetensors", "");
  const Ran ran = tightlane("fuzz --op kv_store --cases 50 --corpus corpus");
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.output, HasSubstr("empty.safetensors: it is truncated"));
  EXPECT_TRUE(exists(scratch / "corpus/kv_store/empty.safetensors"));
}

TEST_F(Usage, AnInterruptedRunStillReportsButDoesNotPass) {
  // The folder appears just before the first case.
  const Ran ran = shell(
      "(until [ -d tightlane-out/cases ]; do sleep 0.05; done; sleep 0.5; kill -INT $(cat pid)) & "
      "sh -c 'echo $$ >pid; exec tightlane fuzz --time 1h --op kv_store'");
  EXPECT_EQ(ran.status, 130) << ran.output;
  EXPECT_EQ(ran.results.at("kernels").size(), 1);
}

}  // namespace
}  // namespace tightlane
