#include "tests/cli/program.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "core/files.h"

namespace tightlane {

std::vector<std::string> Ran::failed_checks() const {
  std::vector<std::string> checks;
  for (const auto& finding : findings()) checks.push_back(finding.at("check"));
  return checks;
}

std::string test_device() {
  const char* named = std::getenv("TIGHTLANE_TEST_DEVICE");
  return named != nullptr ? named : "cpu";
}

Ran ProgramTest::shell(const std::string& command) {
  const bool replays = command.find("tightlane replay") != std::string::npos;
  const auto results = scratch / "tightlane-out" / (replays ? "replay" : "") / "results.json";
  std::filesystem::remove(results);
  const std::filesystem::path programs = home_directory() / "../../bin";
  const int status = std::system(fmt::format("cd '{}' && PATH='{}':$PATH && ({}) >output 2>&1",
                                             (scratch / "").string(), programs.string(), command)
                                     .c_str());
  return {WEXITSTATUS(status), read_file(scratch / "output"),
          exists(results) ? nlohmann::json::parse(read_file(results)) : nlohmann::json()};
}

std::string ProgramTest::test_module(const std::string& device, const std::string& name) {
  return "'" + (home_directory().parent_path() / "tests" / device / (name + ".so")).string() + "'";
}

}  // namespace tightlane
