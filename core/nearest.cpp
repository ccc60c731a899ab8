#include "core/nearest.h"

#include <fmt/format.h>

#include <cctype>
#include <numeric>
#include <utility>

namespace tightlane {
namespace {

constexpr std::size_t kLongestCompared = 128;

// Levenshtein's, blind to letter case.
std::size_t distance(std::string_view from, std::string_view to) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from.substr(0, kLongestCompared)) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (lower(letter) != lower(to[at - 1]) ? 1 : 0);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& valid) {
  if (valid.empty()) return "; there is none";
  // A short form of a name is as good as a slip of two letters.
  const auto remoteness = [&](const std::string& name) {
    const bool overlaps = std::min(typed.size(), name.size()) > 2 &&
                          (name.find(typed) != std::string::npos || typed.find(name) != typed.npos);
    const std::size_t edits = distance(typed, name);
    return std::pair(overlaps ? std::min<std::size_t>(edits, 2) : edits, edits);
  };
  const std::string& nearest = *std::ranges::min_element(valid, {}, remoteness);
  if (remoteness(nearest).first <= std::max(typed.size(), nearest.size()) / 2)
    return fmt::format("; did you mean `{}`?", nearest);
  return fmt::format("; there are {}", fmt::join(valid, ", "));
}

}  // namespace tightlane
