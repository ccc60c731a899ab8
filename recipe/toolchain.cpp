#include "recipe/toolchain.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "core/error.h"
#include "core/files.h"

namespace tightlane {
namespace {

namespace fs = std::filesystem;

struct Compilers {
  const char* variable;  // It names one, in place of these.
  Words names;
  std::string needed;
};

std::string environment(const char* variable, const char* otherwise = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

Compilers compilers_of(const std::string& device) {
  const std::string clang = "clang++-" TIGHTLANE_CLANG_MAJOR;
  if (device == "cuda") {
    return {"CUDACXX",
            {"nvcc", environment("CUDA_HOME", "/usr/local/cuda") + "/bin/nvcc"},
            "nvcc, from the CUDA toolkit"};
  }
  if (device == "hip") {
    return {"HIPCXX",
            {"hipcc", environment("ROCM_PATH", "/opt/rocm") + "/bin/hipcc", clang},
            "hipcc, or " + clang + " with ROCm"};
  }
  return {"TIGHTLANE_CLANG", {clang}, clang + " (apt-get install clang-" TIGHTLANE_CLANG_MAJOR ")"};
}

std::string find_compiler(const Recipe& recipe) {
  const Compilers compilers = compilers_of(recipe.device);
  const std::string chosen = environment(compilers.variable);
  for (const fs::path name : chosen.empty() ? compilers.names : Words{chosen}) {
    for (const fs::path folder :
         name.has_parent_path() ? Words{""} : split(environment("PATH"), ':')) {
      if (access((folder / name).c_str(), X_OK) == 0) return (folder / name).string();
    }
  }
  if (!chosen.empty()) throw Error("{} is {}, which is not a program", compilers.variable, chosen);
  throw Error("cannot build {} for {}: it needs {}; put it on PATH, or name it in {}",
              recipe.files.front().string(), recipe.device, compilers.needed, compilers.variable);
}

// So that it is taken neither for an option nor for a file of options.
std::string as_operand(const fs::path& path) {
  return path.string().find_first_of("-@") == 0 ? "./" + path.string() : path.string();
}

Words run_path(const fs::path& folder) { return {"-Xlinker", "-rpath=" + folder.string()}; }

}  // namespace

Toolchain::Toolchain(const Recipe& recipe) : recipe_(recipe), compiler_(find_compiler(recipe)) {}

fs::path Toolchain::kernel_library() const {
  return home_directory() / recipe_.device / "libtightlane_kernels.a";
}

Words Toolchain::language_flags(const fs::path& source) const {
  if (source.extension() == ".c") return {"-x", "c"};
  const bool has_device_code = source.extension() == ".cu" || source.extension() == ".hip";
  if (has_device_code && recipe_.device == "cuda") return {"-x", "cu", "-std=c++20"};
  if (has_device_code && recipe_.device == "hip") return {"-x", "hip", "-std=c++20"};
  return {"-x", "c++", "-std=c++20"};
}

Words Toolchain::device_flags() const {
  if (recipe_.device == "cuda") {
    // From Hopper on, a card's own instructions need the suffix.
    std::string number = recipe_.architecture.substr(recipe_.architecture.find('_') + 1);
    if (std::stoi(number) >= 90) number += 'a';
    return {fmt::format("-gencode=arch=compute_{0},code=sm_{0}", number), "-Xcompiler=-fPIC"};
  }
  const Words clang{"-fPIC", "-fno-strict-aliasing"};
  if (recipe_.device == "hip") {
    return clang + split(TIGHTLANE_ROCM_FLAGS, ' ') +
           Words{"--offload-arch=" + recipe_.architecture, "-D__HIP_PLATFORM_AMD__",
                 "-Wno-unused-command-line-argument"};
  }
  return clang + split(TIGHTLANE_INSTRUMENTATION, ' ') +
         Words{fmt::format("-DTIGHTLANE_CPU_WAVE_SIZE={}", recipe_.device == "cpu64" ? 64 : 32)};
}

Words Toolchain::compile(const fs::path& source) const {
  Words words = Words{compiler_, "-O2"} + language_flags(source) + device_flags();
  for (const fs::path& folder : recipe_.include_directories)
    words.push_back("-I" + as_operand(folder));
  words.push_back("-I" + (home_directory().parent_path().parent_path() / "include").string());
  for (const std::string& define : recipe_.defines) words.push_back("-D" + define);
  words = checked(words + recipe_.flags + Words{as_operand(source)});
  words.push_back(fmt::format("-DTIGHTLANE_DEVICE_NAME=\"{}\"", recipe_.device));
  return words;
}

Words Toolchain::link(const std::vector<fs::path>& inputs) const {
  // A module's functions are its own, even if the C library has one of the same name.
  Words words{compiler_, "-shared", "-Xlinker", "-Bsymbolic"};
  if (recipe_.device == "cuda") words = words + device_flags();
  for (const fs::path& input : inputs) {
    words.push_back(absolute(input).string());
    if (input.extension() == ".so") words = words + run_path(absolute(input).parent_path());
  }
  for (const fs::path& folder : recipe_.library_directories)
    words = words + Words{"-L" + absolute(folder).string()} + run_path(absolute(folder));
  for (const std::string& library : recipe_.libraries) words.push_back("-l" + library);
  words.push_back(kernel_library().string());
  if (recipe_.device == "hip") words.emplace_back(TIGHTLANE_HIP_LIBRARY);
  return checked(words);
}

// nvcc and hipcc hand their arguments to a shell.
Words Toolchain::checked(Words words) const {
  for (const std::string& word : words) {
    if (!recipe_.architecture.empty() && word.find_first_of("$`") != std::string::npos)
      throw Error("cannot pass {} to {}, which would expand its $ or `", word, compiler_);
  }
  return words;
}

}  // namespace tightlane
