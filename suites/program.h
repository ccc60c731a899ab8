// Builds one batch of a worker's commands in place.
#pragma once

#include "suites/worker.h"

namespace tightlane {

wire::Argument to_wire(const Call& call, const Argument& argument, std::int64_t offset);

class Program {
 public:
  Program(Worker& worker, const Kernel& kernel);

  struct Placed {
    std::int64_t image;
    std::int64_t bytes;
    int first_argument;
    int argument_count;
  };
  // All steps are placed before any scratch memory is taken.
  Placed place(const Step& step);
  // Once the batch has run. Indices that `place` renumbered are as the step has them again.
  std::span<const std::byte> image_after(const Step& step, const Placed& placed);
  // Device memory that is neither uploaded nor downloaded.
  std::int64_t scratch(std::int64_t bytes);

  // With the arguments of `placed`, on its own image or on a copy.
  wire::Command& call(const Placed& placed, std::int64_t image,
                      wire::Phases phases = {.setup = true, .plan = true, .run = true});
  wire::Command& copy(std::int64_t target, std::int64_t source, std::int64_t bytes);
  wire::Command& add(wire::Verb verb);

  std::span<wire::Command> commands() {
    return std::span(control_.commands).first(control_.command_count);
  }

 private:
  Worker& worker_;
  const Schema& schema_;
  wire::Control& control_;
};

}  // namespace tightlane
