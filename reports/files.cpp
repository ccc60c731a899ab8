#include "reports/files.h"

#include "core/files.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"

namespace tightlane {

namespace {

constexpr const char* kJson = "results.json";
constexpr const char* kJunit = "junit.xml";
constexpr const char* kPage = "report.html";

}  // namespace

void write_reports(const Results& results, const std::filesystem::path& directory) {
  const std::string json = results_json(results);
  write_file(directory / kJson, json);
  write_file(directory / kJunit, junit_xml(results));
  write_file(directory / kPage, report_html(json));
}

void remove_reports(const std::filesystem::path& directory) {
  for (const char* name : {kJson, kJunit, kPage}) std::filesystem::remove(directory / name);
}

}  // namespace tightlane
