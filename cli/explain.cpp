#include <fmt/core.h>

#include "cli/commands.h"
#include "suites/manual.h"

namespace tightlane {

int run_explain(const Options& options) {
  const auto scenario = std::ranges::find(all_scenarios(), options.topic,
                                          [](const Scenario& each) { return each.op.schema.name; });
  if (options.topic == "all") {
    fmt::print("{}", whole_manual());
  } else {
    fmt::print("{}", manual_of(scenario != all_scenarios().end() ? scenario->op
                                                                 : op_named(options.topic)));
  }
  return 0;
}

}  // namespace tightlane
