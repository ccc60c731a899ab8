#include "recipe/recipe.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "core/hash.h"
#include "core/process.h"
#include "recipe/toolchain.h"

namespace tightlane {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

fs::path cache_directory() {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0')
      return fs::absolute(value) / below / "tightlane/modules";
  }
  throw Error("built modules need a cache, but neither XDG_CACHE_HOME nor HOME is set");
}

// The files that a compiler's make rules name for the target `module`.
Paths prerequisites(std::string_view rules) {
  Paths paths;
  std::string word;
  for (std::size_t at = 0; at < rules.size(); ++at) {
    const std::string_view pair = rules.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      word += rules[++at];
    } else if (word.empty() && rules[at] == '#') {
      at = std::min(rules.find('\n', at), rules.size());
    } else if (pair != "\\\n" && std::isspace(static_cast<unsigned char>(rules[at])) == 0) {
      word += rules[at];
    } else if (!word.empty()) {
      if (word != "module" && !word.ends_with(':')) paths.emplace_back(word);
      word.clear();
    }
  }
  return paths;
}

// A host compiler's first error, if CUDA's or HIP's own syntax or headers caused it.
std::string gpu_dialect_error(const std::string& diagnostics) {
  const std::size_t at = diagnostics.find("error: ");
  if (at == std::string::npos) return {};
  const std::size_t start = diagnostics.rfind('\n', at) + 1;
  const std::size_t end = diagnostics.find('\n', at);
  const std::string first = diagnostics.substr(start, end - start);
  const auto signs = {"name '__global__'",
                      "name '__device__'",
                      "name '__host__'",
                      "identifier 'threadIdx'",
                      "identifier 'blockIdx'",
                      "identifier 'blockDim'",
                      "identifier 'gridDim'",
                      "identifier '__",
                      "'cuda",
                      "'hip/",
                      "'cub/",
                      "'cute/",
                      "'cutlass/",
                      "'thrust/"};
  const auto shows = [&](const char* sign) { return first.find(sign) != std::string::npos; };
  // With the toolkit's headers in reach, the first error may be any of its device functions.
  const bool has_launch = diagnostics.find("<<<") != std::string::npos;
  return has_launch || std::ranges::any_of(signs, shows) ? first : "";
}

// Its files go when it does.
struct WorkFolder {
  explicit WorkFolder(fs::path folder) : path(std::move(folder)) { require_writable(path); }
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

class Build {
 public:
  explicit Build(const Recipe& recipe) : recipe_(recipe), toolchain_(recipe) {
    for (const fs::path& file : recipe.files) {
      if (!is_regular_file(file)) throw Error("{} is not a file", file.string());
      (is_compiled(file) ? sources_ : binaries_).push_back(file);
    }
  }

  fs::path module() const {
    const Paths inputs = all_inputs();
    const std::uint64_t key = fingerprint(inputs);
    const fs::path& first = recipe_.files.front();
    const fs::path folder =
        cache_directory() / fmt::format("{:016x}", Hash().add(canonical(first).string()).value());
    fs::path cached = folder / fmt::format("{}-{:016x}.so", recipe_.device, key);
    if (exists(cached)) return cached;

    // The lock only spares other runs the same work. The renaming makes it safe.
    const WorkFolder work(folder / fmt::format("building-{}", gettid()));
    const Descriptor lock(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    flock(lock.number(), LOCK_EX);
    if (exists(cached)) return cached;
    fmt::print(stderr, "tightlane: building {} for {}\n", first.string(), recipe_.device);
    const fs::path built = compile_and_link(work.path);
    if (fingerprint(inputs) != key)
      throw Error("{} or a file that it uses changed during the build", first.string());
    fs::rename(built, cached);
    return cached;
  }

 private:
  Printed run(const Words& command, const fs::path& subject) const {
    Printed printed = run_command(command);
    if (printed.succeeded) return printed;
    const std::string sign = gpu_dialect_error(printed.diagnostics);
    if (recipe_.architecture.empty() && !sign.empty()) {
      throw Error(
          "{} is CUDA or HIP source that needs a GPU (see `tightlane list devices`). Device {} "
          "runs plain host code, and kernels on the portable headers in tightlane/gpu/ ({})",
          subject.string(), recipe_.device, sign);
    }
    std::string text = printed.output + printed.diagnostics;
    text.erase(text.find_last_not_of('\n') + 1);
    throw Error("cannot build {} for {}:\n{}", subject.string(), recipe_.device, text);
  }

  // The compiler is asked every time, so a new header that hides an old one is noticed.
  Paths all_inputs() const {
    Paths inputs = binaries_;
    inputs.push_back(toolchain_.kernel_library());
    for (const fs::path& source : sources_) {
      const Words command = toolchain_.compile(source) + Words{"-M", "-MT", "module"};
      std::ranges::copy(prerequisites(run(command, source).output), std::back_inserter(inputs));
    }
    for (const fs::path& folder : recipe_.library_directories) {
      for (const std::string& library : recipe_.libraries) {
        const fs::path archive = folder / ("lib" + library + ".a");
        if (exists(archive)) inputs.push_back(archive);
      }
    }
    return inputs;
  }

  std::uint64_t fingerprint(const Paths& inputs) const {
    Words facts{TIGHTLANE_VERSION, run_command({toolchain_.compiler(), "--version"}).output};
    for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",
                                 "HIPCC_COMPILE_FLAGS_APPEND", "LIBRARY_PATH"}) {
      const char* value = std::getenv(variable);
      facts.emplace_back(value != nullptr ? value : "");
    }
    for (const fs::path& source : sources_) facts = facts + toolchain_.compile(source);
    Hash hash;
    for (const std::string& fact : facts + toolchain_.link(binaries_)) hash.add(fact);
    for (const fs::path& input : inputs) hash.add(input.string()).add(read_file(input));
    return hash.value();
  }

  fs::path compile_and_link(const fs::path& folder) const {
    const auto make = [&](const Words& command, const fs::path& output, const fs::path& subject) {
      const Printed warnings = run(command + Words{"-o", output.string()}, subject);
      fmt::print(stderr, "{}{}", warnings.output, warnings.diagnostics);
      return output;
    };
    Paths objects;
    for (const fs::path& source : sources_) {
      const fs::path object = folder / fmt::format("{}.o", objects.size());
      objects.push_back(make(toolchain_.compile(source) + Words{"-c"}, object, source));
    }
    objects.insert(objects.end(), binaries_.begin(), binaries_.end());
    return make(toolchain_.link(objects), folder / "module.so", recipe_.files.front());
  }

  const Recipe& recipe_;
  Toolchain toolchain_;
  Paths sources_;
  Paths binaries_;
};

}  // namespace

bool is_compiled(const fs::path& file) {
  const auto extensions = {".cu", ".hip", ".cc", ".cpp", ".cxx", ".c"};
  return std::ranges::count(extensions, file.extension()) > 0;
}

fs::path build_module(const Recipe& recipe) { return Build(recipe).module(); }

}  // namespace tightlane
