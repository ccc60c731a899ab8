#include "reports/text.h"

#include <fmt/format.h>

namespace tightlane {

std::string printable(std::string_view text) {
  // fmt knows which code points print. Its quoting is undone, or a command would no longer paste.
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == '"')) {
      ++i;
    }
    result += quoted[i];
  }
  return result;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tightlane
