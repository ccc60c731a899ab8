#include "reports/files.h"

#include "core/files.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"

namespace tightlane {

void write_reports(const Results& results, const std::filesystem::path& directory) {
  const std::string json = results_json(results);
  write_file(directory / "results.json", json);
  write_file(directory / "junit.xml", junit_xml(results));
  write_file(directory / "report.html", report_html(json));
}

}  // namespace tightlane
