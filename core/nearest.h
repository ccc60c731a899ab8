// Helps with a mistyped name.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tightlane {

// "; did you mean `rms_norm`?", or the valid names if none is close.
std::string suggestion(std::string_view typed, const std::vector<std::string>& valid);

template <typename Items, typename Name = std::identity>
std::string suggestion(std::string_view typed, const Items& items, Name name = {}) {
  std::vector<std::string> valid;
  valid.reserve(std::size(items));
  for (const auto& item : items) valid.emplace_back(std::invoke(name, item));
  return suggestion(typed, valid);
}

}  // namespace tightlane
