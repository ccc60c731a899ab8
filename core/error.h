#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace tightlane {

// Bad usage, bad input or a broken environment: the program prints it and exits with 2.
class Error : public std::runtime_error {
 public:
  template <typename... Values>
  explicit Error(fmt::format_string<Values...> format, Values&&... values)
      : std::runtime_error(fmt::format(format, std::forward<Values>(values)...)) {}
};

}  // namespace tightlane
