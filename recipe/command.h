// Runs a tool to its end, with no shell.
#pragma once

#include <string>
#include <vector>

namespace tightlane {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

struct Printed {
  bool succeeded;
  std::string output;
  std::string diagnostics;  // Its standard error.
};

// Throws if it cannot be started.
Printed run_command(Words words);

}  // namespace tightlane
