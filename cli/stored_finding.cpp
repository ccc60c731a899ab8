#include "cli/stored_finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "cli/native_source.h"
#include "cli/shell_words.h"
#include "cli/standalone/script.h"
#include "core/case_file.h"
#include "core/files.h"

namespace tightlane {
namespace {

std::string file_stem(const Kernel& kernel, const Finding& finding) {
  std::string stem =
      (kernel.module.defect.empty() ? kernel.name : kernel.module.defect).substr(0, 64);
  std::ranges::replace_if(stem, [](char letter) { return !is_plain(letter, "_-"); }, '_');
  return stem + "-" + finding.check;
}

// By the name that reached this program, or by a path from here.
std::string program_name() {
  const std::filesystem::path called = program_invocation_name;
  const std::filesystem::path near = called.lexically_proximate(std::filesystem::current_path());
  if (called.is_relative() || near.string().starts_with("..")) return shell_path(called);
  return shell_path(near.has_parent_path() ? near : "." / near);
}

}  // namespace

void store_finding(const Options& options, const Target& target, const Kernel& kernel,
                   const Failure& shrunk, Finding& finding) {
  const auto identity =
      static_cast<std::uint32_t>(Hash().add(kernel.name).add(shrunk.failing.fingerprint()).value());
  const std::filesystem::path path =
      options.out / "cases" /
      fmt::format("{}-{:08x}{}", file_stem(kernel, finding), identity, kCaseExtension);
  save_case(shrunk.failing, path);
  finding.case_path = path.string();

  const Script script = standalone_script(target, kernel, shrunk, finding);
  if (!script.text.empty()) {
    finding.script_path = std::filesystem::path(path).replace_extension(".py").string();
    write_file(finding.script_path, script.text);
  } else if (!script.why_not.empty()) {
    finding.hints.push_back("There is no stand-alone script, because " + script.why_not + ".");
  }

  std::vector<std::string> words{program_name(), "replay", shell_path(path)};
  // Only the interpreter that wrote a pickle is sure to read it.
  if (const char* python = std::getenv("TIGHTLANE_PYTHON");
      python != nullptr && kernel.module.path.extension() == ".pickle") {
    words.insert(words.begin(), "env TIGHTLANE_PYTHON=" + shell_word(python));
  }
  if (kernel.module.is_users) {
    words.push_back(kernel.module.engine.empty() ? shell_path(kernel.module.path)
                                                 : "--engine " + shell_word(kernel.module.engine));
  }
  for (const Kernel& member : kernel.members) {
    if (member.module.is_users) words.push_back("--kernel " + shell_word(as_glob(member.name)));
  }
  if (!kernel.module.defect.empty())
    words.push_back("--defect " + shell_word(kernel.module.defect));
  words.push_back("--device " + (kernel.declaration.device == "cpu" ? "cpu" : target.device));
  for (const std::string& word : build_arguments(options.recipe)) words.push_back(shell_word(word));
  if (!options.deploy.empty()) words.push_back("--deploy " + shell_word(options.deploy));
  if (options.timeout_seconds != Options().timeout_seconds) {
    words.push_back(fmt::format("--timeout {}s", options.timeout_seconds));
  }
  finding.replay_command = fmt::format("{}", fmt::join(words, " "));
}

}  // namespace tightlane
