#include "core/nearest.h"

#include "tightlane/suggestion.h"

namespace tightlane {

std::string suggestion(std::string_view typed, const std::vector<std::string>& valid) {
  return detail::suggest(typed, valid);
}

}  // namespace tightlane
