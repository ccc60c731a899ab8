#include "reports/files.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/reports/sample_results.h"

namespace tightlane {
namespace {

using nlohmann::json;
using testing::IsNotSubstring;
using testing::IsSubstring;

class ReportFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(directory_); }

  std::string written(const Results& results, const char* name) const {
    write_reports(results, directory_);
    std::ostringstream text;
    text << std::ifstream(directory_ / name).rdbuf();
    return text.str();
  }

  json document(const Results& results) const {
    return json::parse(written(results, "results.json"));
  }

  const std::filesystem::path directory_ =
      testing::TempDir() + "tightlane-reports-" + std::to_string(getpid());
};

TEST_F(ReportFiles, ResultsGiveTotalsAndFindings) {
  json results = document(sample_results());
  EXPECT_EQ(results["format"], 1);
  EXPECT_EQ(results["cases"], 500);
  EXPECT_EQ(results["seconds"], 2);
  json& finding = results["findings"][0];
  EXPECT_EQ(finding["op"], "grouped_conv");
  EXPECT_EQ(finding["kernel"], "my_conv");
  EXPECT_EQ(finding["check"], "isolation");
  EXPECT_EQ(finding["message"], sample_finding().message);
  EXPECT_EQ(finding["case"], "out/cases/a.safetensors");
}

TEST_F(ReportFiles, ResultsGiveEachCheckAVerdict) {
  json checks = document(sample_results())["kernels"][0]["checks"];
  EXPECT_EQ(checks[0]["verdict"], "passed");
  EXPECT_EQ(checks[1]["verdict"], "failed");
  EXPECT_EQ(checks[1]["findings"], json::array({0}));
  EXPECT_EQ(checks[2]["verdict"], "not_run");
}

TEST_F(ReportFiles, EmptyRunStillHasItsArrays) {
  json results = document({});
  EXPECT_EQ(results["findings"], json::array());
  EXPECT_EQ(results["kernels"], json::array());
}

TEST_F(ReportFiles, NonFiniteNumbersAndLargeSeedsSurvive) {
  Results run = sample_results();
  run.seed = UINT64_MAX;
  json results = document(run);
  EXPECT_EQ(results["seed"], "18446744073709551615");
  EXPECT_EQ(results["findings"][0]["heat_map"]["cells"], json::parse(R"({
    "state": ["conforms", "wrong"], "expected": ["-inf", 1], "got": ["-inf", "nan"],
    "error_over_bound": [0, "inf"]})"));
}

TEST_F(ReportFiles, InvalidUtf8IsReplaced) {
  Results run = sample_results();
  run.findings[0].message = "bad \xff byte";
  EXPECT_EQ(document(run)["findings"][0]["message"], "bad \ufffd byte");
}

TEST_F(ReportFiles, PageHoldsTheResultsWhateverMarkupTheyContain) {
  Results run = sample_results();
  run.findings[0].message = "</script><!--<script> {script} {}";
  const std::string page = written(run, "report.html");
  const std::string opening = R"(type="application/json">)";
  const std::size_t start = page.find(opening) + opening.size();
  EXPECT_EQ(json::parse(page.substr(start, page.find('<', start) - start)), document(run));
}

TEST_F(ReportFiles, PageNeedsNoOtherFile) {
  const std::string page = written(sample_results(), "report.html");
  EXPECT_PRED_FORMAT2(IsSubstring, "default-src 'none'", page);
  for (const char* reference : {"src=", "<link", "url(", "@import"}) {
    EXPECT_PRED_FORMAT2(IsNotSubstring, reference, page);
  }
}

TEST_F(ReportFiles, JunitIsWrittenToo) {
  EXPECT_PRED_FORMAT2(IsSubstring, "<testsuites", written(sample_results(), "junit.xml"));
}

TEST_F(ReportFiles, DirectoryThatCannotBeMadeThrows) {
  write_reports({}, directory_);
  EXPECT_ANY_THROW(write_reports({}, directory_ / "results.json" / "below"));
}

}  // namespace
}  // namespace tightlane
