#include "reports/html.h"

#include <fmt/format.h>

#include <span>

namespace tightlane {
namespace {

constexpr unsigned char kPage[] = {
#embed "page/page.html"
};

constexpr unsigned char kStyle[] = {
#embed "page/page.css" suffix(, )
#embed "page/heat_map.css"
};

// One script, each file after those that it uses.
constexpr unsigned char kScript[] = {
#embed "page/elements.js" suffix(, )
#embed "page/heat_map.js" suffix(, )
#embed "page/finding.js" suffix(, )
#embed "page/overview.js" suffix(, )
#embed "page/page.js"
};

std::string_view as_text(std::span<const unsigned char> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// "</script" and "<!--" change how a browser reads on. In JSON, "<" occurs only inside strings,
// where it has another spelling.
std::string without_markup(std::string_view json) {
  std::string text;
  for (const char character : json) {
    if (character == '<') {
      text += "\\u003c";
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace

std::string report_html(std::string_view results_json) {
  return fmt::format(fmt::runtime(as_text(kPage)), fmt::arg("style", as_text(kStyle)),
                     fmt::arg("script", as_text(kScript)),
                     fmt::arg("results", without_markup(results_json)));
}

}  // namespace tightlane
