#include "reports/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "reports/outcomes.h"
#include "reports/terminal.h"
#include "reports/text.h"

namespace tightlane {
namespace {

void set_text(pugi::xml_node node, const char* attribute, std::string_view text) {
  node.append_attribute(attribute) = printable(text).c_str();
}

void set_count(pugi::xml_node node, const char* attribute, const char* xpath) {
  node.append_attribute(attribute) = node.select_nodes(xpath).size();
}

void set_totals(pugi::xml_node node) {
  set_count(node, "tests", ".//testcase");
  set_count(node, "failures", ".//failure");
  set_count(node, "errors", ".//error");
}

pugi::xml_node add_test(pugi::xml_node suite, std::string_view name) {
  pugi::xml_node test = suite.append_child("testcase");
  set_text(test, "name", name);
  test.append_attribute("classname") = suite.attribute("name").value();
  return test;
}

// CI servers show one failure a test case, so it holds all of the check's findings.
void add_failure(pugi::xml_node test, const CheckOutcome& check, const Results& results) {
  pugi::xml_node failure = test.append_child("failure");
  set_text(failure, "message", results.findings[check.findings.front()].message);
  set_text(failure, "type", check.tally.check);
  std::string text;
  for (const std::size_t index : check.findings) {
    text += (text.empty() ? "" : "\n") + terminal_finding(results.findings[index], results);
  }
  failure.text() = text.c_str();
}

// A kernel that failed or did not run must not look green because none of its checks says so.
void add_unexplained_verdict(pugi::xml_node suite, const KernelOutcome& kernel) {
  const Verdict verdict = kernel.verdict();
  const bool explained = std::ranges::any_of(
      kernel.checks, [&](const CheckOutcome& check) { return check.verdict() == verdict; });
  if (explained || verdict == Verdict::kPassed) {
    return;
  }
  pugi::xml_node test = add_test(suite, "cases");
  if (verdict == Verdict::kFailed) {
    set_text(test.append_child("failure"), "message",
             counted(kernel.result.failing_cases, "case") + " failed");
  } else {
    set_text(test.append_child("skipped"), "message", "no case was judged");
  }
}

void add_suite(pugi::xml_node root, const KernelOutcome& kernel, const Results& results) {
  pugi::xml_node suite = root.append_child("testsuite");
  set_text(suite, "name", fmt::format("{}.{}", results.device, kernel.label()));
  for (const CheckOutcome& check : kernel.checks) {
    pugi::xml_node test = add_test(suite, check.tally.check);
    if (check.verdict() == Verdict::kFailed) {
      add_failure(test, check, results);
    } else if (check.verdict() == Verdict::kNotRun) {
      set_text(test.append_child("skipped"), "message", check.tally.not_run_because);
    }
  }
  add_unexplained_verdict(suite, kernel);
  set_totals(suite);
  set_count(suite, "skipped", ".//skipped");
}

}  // namespace

std::string junit_xml(const Results& results) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  set_text(root, "name", "tightlane " + results.command);
  for (const KernelOutcome& kernel : kernel_outcomes(results)) {
    add_suite(root, kernel, results);
  }
  set_totals(root);
  set_text(root, "time", fmt::format("{:.3f}", results.seconds));
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace tightlane
