#pragma once

#include <string>
#include <string_view>

namespace tightlane {

// The contents of report.html: the sources in reports/page/ around the text of results.json.
std::string report_html(std::string_view results_json);

}  // namespace tightlane
