// Each command returns the program's exit status, or throws for status 2.
#pragma once

#include "cli/options.h"

namespace tightlane {

int run_judging_command(const Options& options);  // check, fuzz and replay
int run_bench(const Options& options);
int run_explain(const Options& options);
int run_new(const Options& options);
int run_list(const Options& options);

}  // namespace tightlane
