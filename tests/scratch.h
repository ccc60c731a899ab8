#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace tightlane {

// An empty folder that lasts as long as this does.
class Scratch {
 public:
  Scratch() : path_((std::filesystem::temp_directory_path() / "tightlane-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::string path_;
};

}  // namespace tightlane
