#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <exception>

#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace tightlane;
  // A closed standard stream's number would go to a worker's socket, and then get our text.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  try {
    Options options;
    if (const std::optional<int> status = parse_options(argc, argv, options)) return *status;
    if (options.command == "list") return run_list(options);
    if (options.command == "explain") return run_explain(options);
    if (options.command == "new") return run_new(options);
    if (options.command == "bench") return run_bench(options);
    return run_judging_command(options);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "tightlane: %s\n", failure.what());
    return 2;
  }
}
