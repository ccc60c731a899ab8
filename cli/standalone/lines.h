// Python statements, and the names that they give a case's arguments.
#pragma once

#include "cli/standalone/adapter.h"
#include "cli/standalone/helpers.h"
#include "suites/examiner.h"
#include "suites/relocation.h"

namespace tightlane::standalone {

using Lines = std::vector<std::string>;

inline void append(Lines& lines, const Lines& more, int depth = 0) {
  for (const std::string& line : more)
    lines.push_back(line.empty() ? line : std::string(std::size_t{4} * depth, ' ') + line);
}

// What each part of a script is written from.
struct Subject {
  const Kernel& kernel;
  const Failure& failure;
  const Adapter& adapter;
  Helpers& helpers;
  bool is_on_gpu;

  const std::vector<Step>& steps() const { return failure.failing.steps; }
  // The host has no graphs or streams.
  Action action(int step) const { return is_on_gpu ? steps()[step].action : Action::kLaunch; }
  bool is_one_launch() const { return steps().size() == 1 && action(0) == Action::kLaunch; }
  bool is_valid(int step) const {
    return standing_of(kernel.contract, steps()[step].call) == Standing::kValid;
  }

  // With the indices that the kernel gets.
  Step given(int step) const;
  // The strides between a tensor's elements, far ones included.
  Shape strides(int step, const std::string& argument) const;
  // The kernel sees a relocated pool with this many entries for each that the case has; else 1.
  std::int64_t spacing(int step, const std::string& argument) const;

  // A local variable, which must not hide the kernel's functions.
  std::string local(std::string name) const {
    while (std::ranges::count(adapter.names, name) > 0) name += '_';
    return name;
  }
  std::string batch(int step) const { return local("step_" + std::to_string(step)); }
  std::string variable(int step, const std::string& argument) const {
    return is_one_launch() ? local(argument) : batch(step) + "." + argument;
  }
};

Lines tensor_lines(const Subject& subject);
Lines launch_lines(const Subject& subject);
Lines assertion_lines(const Subject& subject);

}  // namespace tightlane::standalone
