#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "recipe/recipe.h"

namespace tightlane {

inline const std::vector<std::string> kDevices{"cpu", "cpu64", "cuda", "hip"};

struct Options {
  std::string command;
  std::string topic;     // Of `list`, `explain` and `new`.
  std::string language;  // Of `new`.
  std::filesystem::path case_file;
  std::vector<std::filesystem::path> sources;
  Recipe recipe;  // What the command adds to each source that is compiled.

  std::vector<std::string> engines;
  std::string deploy;

  std::vector<std::string> ops;  // These three are globs.
  std::vector<std::string> kernels;
  std::vector<std::string> defects;
  std::vector<std::string> checks;
  std::string device = "auto";

  std::optional<std::int64_t> cases;
  std::optional<double> seconds;
  double timeout_seconds = 10;
  std::uint64_t seed = 0;
  std::optional<int> jobs;
  bool without_golden = false;
  std::filesystem::path corpus;
  std::filesystem::path out = "tightlane-out";
};

// Returns an exit status instead if it has printed help or an error.
std::optional<int> parse_options(int argc, char** argv, Options& options);

}  // namespace tightlane
