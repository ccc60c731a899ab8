// Helps with a mistyped name. Modules and the program share it, so it needs only C++17.
#pragma once

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tightlane::detail {

// Levenshtein's, blind to letter case.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  constexpr std::size_t kLongestCompared = 128;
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

// "; did you mean `rms_norm`?", or the valid names if none is close.
inline std::string suggest(std::string_view typed, const std::vector<std::string>& valid) {
  if (valid.empty()) return "; there is none";
  // A short form of a name is as good as a slip of two letters.
  const auto remoteness = [&](const std::string& name) {
    const bool overlaps = std::min(typed.size(), name.size()) > 2 &&
                          (name.find(typed) != std::string::npos || typed.find(name) != typed.npos);
    const std::size_t edits = edit_distance(typed, name);
    return std::pair(overlaps ? std::min<std::size_t>(edits, 2) : edits, edits);
  };
  const std::string* nearest = &valid.front();
  std::string all;
  for (const std::string& name : valid) {
    if (remoteness(name) < remoteness(*nearest)) nearest = &name;
    all += (all.empty() ? "; there are " : ", ") + name;
  }
  const bool is_close = remoteness(*nearest).first <= std::max(typed.size(), nearest->size()) / 2;
  return is_close ? "; did you mean `" + *nearest + "`?" : all;
}

}  // namespace tightlane::detail
