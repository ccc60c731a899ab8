// Runs the built program as a user would.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/scratch.h"

namespace tightlane {

struct Ran {
  int status;
  std::string output;      // Both streams.
  nlohmann::json results;  // Null if none were written.

  const nlohmann::json& findings() const { return results.at("findings"); }
  std::vector<std::string> failed_checks() const;
};

// "cpu", unless TIGHTLANE_TEST_DEVICE names another.
std::string test_device();

class ProgramTest : public testing::Test {
 protected:
  // In the scratch folder, with the program on the PATH.
  Ran shell(const std::string& command);
  // On the test device.
  Ran tightlane(const std::string& arguments) {
    return shell("tightlane " + arguments + " --device " + test_device());
  }
  // With the module of faulty kernels as its source.
  Ran faulty(const std::string& arguments) {
    return tightlane(arguments + " " + test_module(test_device()));
  }
  static std::string test_module(const std::string& device, const std::string& name = "faulty");

  Scratch scratch;
};

// A parameter's name, as a test's.
template <typename Parameter>
std::string name_of_parameter(const testing::TestParamInfo<Parameter>& info) {
  std::string name = info.param.name;
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace tightlane
