#include "reports/junit.h"

#include <gtest/gtest.h>

#include <pugixml.hpp>

#include "tests/reports/sample_results.h"

namespace tightlane {
namespace {

using testing::IsSubstring;

std::string query(const Results& results, const char* xpath) {
  pugi::xml_document document;
  EXPECT_TRUE(document.load_string(junit_xml(results).c_str()));
  return pugi::xpath_query(xpath).evaluate_string(document);
}

TEST(Junit, HasASuiteAKernelAndATestACheck) {
  const Results results = sample_results();
  EXPECT_EQ(query(results, "count(//testsuite)"), "2");
  EXPECT_EQ(query(results, "/testsuites/@tests"), "5");
  EXPECT_EQ(query(results, "//testsuite[1]/@failures"), "1");
  EXPECT_EQ(query(results, "//testsuite[2]/@failures"), "0");
  EXPECT_EQ(query(results, "//testcase[failure]/@name"), "isolation");
  EXPECT_EQ(query(results, "//testcase[@name='padding']/skipped/@message"),
            "the op has no padding");
}

TEST(Junit, OneFailureHoldsEveryFindingOfItsCheck) {
  Results results = sample_results();
  results.findings.push_back(sample_finding());
  results.findings[1].message = "another fault";
  EXPECT_EQ(query(results, "count(//failure)"), "1");
  EXPECT_PRED_FORMAT2(IsSubstring, results.findings[0].message, query(results, "//failure"));
  EXPECT_PRED_FORMAT2(IsSubstring, "another fault", query(results, "//failure"));
}

TEST(Junit, FindingWithoutATallyStillFails) {
  Results results = sample_results();
  results.findings[0].check = "crash";
  EXPECT_EQ(query(results, "//testcase[failure]/@name"), "crash");
  results.kernels.clear();
  EXPECT_EQ(query(results, "//testcase[failure]/@name"), "crash");
}

TEST(Junit, FailingCasesWithoutAFindingStillFail) {
  Results results = sample_results();
  results.findings.clear();
  EXPECT_EQ(query(results, "//failure/@message"), "1 case failed");
}

TEST(Junit, KernelThatDidNotRunIsSkipped) {
  const Results results = {.kernels = {{.op = "kv_store", .kernel = "kv_store"}}};
  EXPECT_EQ(query(results, "//testsuite/@skipped"), "1");
}

TEST(Junit, MarkupStaysTextAndIllegalCharactersAreSpelledOut) {
  Results results = sample_results();
  results.findings[0].message = "]]></failure>&\"\x01\xff\uffff";
  EXPECT_EQ(query(results, "//failure/@message"), R"(]]></failure>&"\x01\xff\uffff)");
}

}  // namespace
}  // namespace tightlane
