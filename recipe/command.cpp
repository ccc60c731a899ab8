#include "recipe/command.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/files.h"
#include "core/process.h"

namespace tightlane {

Printed run_command(Words words) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  // Files, since a full pipe would stall the tool.
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  const Descriptor diagnostics(memfd_create("diagnostics", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, diagnostics.number(), STDERR_FILENO);
  pid_t id = 0;
  const int failure = posix_spawn(&id, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start {}: {}", words[0], std::strerror(failure));

  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
  const auto text_of = [](const Descriptor& file) {
    return read_file(fmt::format("/proc/self/fd/{}", file.number()));
  };
  Printed printed{status == 0, text_of(output), text_of(diagnostics)};
  if (WIFSIGNALED(status))
    printed.diagnostics +=
        fmt::format("{} was killed: {}\n", words[0], strsignal(WTERMSIG(status)));
  return printed;
}

}  // namespace tightlane
