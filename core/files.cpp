#include "core/files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/error.h"

namespace tightlane {

namespace fs = std::filesystem;

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code failure;
  fs::create_directories(fs::absolute(path).parent_path(), failure);
  if (failure) throw Error("cannot write {}: {}", path.string(), failure.message());
  const fs::path partial = fmt::format("{}.{}.partial", path.string(), gettid());
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  if (!file) {
    const std::string cause = std::strerror(errno);
    fs::remove(partial, failure);
    throw Error("cannot write {}: {}", path.string(), cause);
  }
  fs::rename(partial, path);
}

void require_writable(const fs::path& directory) {
  const fs::path probe = directory / fmt::format(".probe-{}", gettid());
  write_file(probe, {});
  fs::remove(probe);
}

std::string read_file(const fs::path& path) {
  std::error_code failure;
  const auto size = fs::file_size(path, failure);
  if (failure) throw Error("cannot read {}: {}", path.string(), failure.message());
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents))) {
    throw Error("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return contents;
}

std::vector<fs::path> files_under(const fs::path& directory, std::string_view extension) {
  std::vector<fs::path> paths;
  if (!fs::exists(directory)) return paths;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

fs::path home_directory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "tightlane";
}

}  // namespace tightlane
