#include "suites/bench.h"

#include <algorithm>

#include "core/error.h"
#include "suites/generator.h"
#include "suites/program.h"

namespace tightlane {
namespace {

// Launches take turns over copies of the tensors that together are many times any L2 cache.
constexpr std::int64_t kGpuWorkingSet = std::int64_t{1} << 30;
constexpr std::int64_t kCpuWorkingSet = 128 << 20;
constexpr std::int64_t kMostCopies = 64;
constexpr int kGpuRepeats = 15;
constexpr int kCpuRepeats = 3;

// Runs the program and gives the median of its timed commands.
double median_seconds(Worker& worker, Program& program, const Kernel& kernel) {
  if (const auto death = worker.run()) throw Error("{} faults: {}", kernel.name, death->cause);
  std::vector<double> seconds;
  for (const wire::Command& command : program.commands()) {
    if (command.status != wire::Status::kOk) {
      throw Error("{} does not run: {}", kernel.name, command.message.view());
    }
    if (command.timed) seconds.push_back(command.seconds);
  }
  std::ranges::sort(seconds);
  return seconds.at(seconds.size() / 2);
}

std::int64_t bytes_moved(const BoundCall& bound) {
  const Ownership ownership = run_reference(bound);
  std::int64_t bytes = 0;
  for (int argument = 0; argument < std::ssize(bound->arguments); ++argument) {
    const Tensor* tensor = bound->arguments[argument].tensor();
    if (tensor == nullptr) continue;
    for (const auto* spans : {&ownership.reads, &ownership.writes}) {
      std::int64_t touched = tensor->size();
      for (const Span& hole : uncovered(*spans, argument, tensor->size())) touched -= hole.count;
      bytes += touched * tensor->element_bytes();
    }
  }
  return bytes;
}

}  // namespace

double copy_ceiling(Worker& worker, const Kernel& any) {
  const std::int64_t bytes = worker.target().is_gpu() ? 2 * kGpuWorkingSet : kCpuWorkingSet;
  Program program(worker, any);
  worker.control().on_host = false;
  // Real values: a card moves zeros faster.
  Tensor seed = Tensor::zeros(DType::kFloat32, {1 << 20});
  Random random(0);
  fill(seed, Fill::kBell, 1, random);
  const Program::Placed placed = program.place({.call = {{{"seed", seed}}}});
  const std::int64_t source = program.scratch(bytes + placed.bytes);
  const std::int64_t target = program.scratch(bytes);
  for (std::int64_t done = 0; done < bytes; done += placed.bytes) {
    program.copy(source + done, placed.image, placed.bytes);
  }
  for (int repeat = 0; repeat <= kGpuRepeats; ++repeat)
    program.copy(target, source, bytes).timed = repeat > 0;
  return 2 * static_cast<double>(bytes) / median_seconds(worker, program, any);
}

Workload workload_of(const Kernel& kernel, const Production& shape, bool on_gpu) {
  const Aim aim = Generator(kernel, {}, on_gpu).production_aim(shape);
  Choices none({});
  const Call call = draw_call(kernel.contract, kernel.declaration, none, aim);
  return {{.call = call}, aim.requests, bytes_moved(BoundCall(kernel.contract, call))};
}

double seconds_for(Worker& worker, const Kernel& kernel, const Workload& workload) {
  const bool on_gpu = worker.target().is_gpu();
  Program program(worker, kernel);
  const Program::Placed placed = program.place(workload.step);
  program.call(placed, placed.image);

  std::int64_t launches = 1;
  if (!why_not_capturable(kernel).empty()) {
    for (int repeat = 0; repeat < kGpuRepeats; ++repeat)
      program.call(placed, placed.image).timed = true;
  } else {
    if (on_gpu) launches = std::clamp<std::int64_t>(kGpuWorkingSet / placed.bytes, 2, kMostCopies);
    std::vector<std::int64_t> images(launches);
    for (std::int64_t& image : images) {
      image = program.scratch(placed.bytes);
      program.copy(image, placed.image, placed.bytes);
    }
    program.add(wire::Verb::kBeginCapture);
    for (const std::int64_t image : images) program.call(placed, image, {.run = true});
    program.add(wire::Verb::kEndCapture);
    for (int repeat = 0; repeat <= (on_gpu ? kGpuRepeats : kCpuRepeats); ++repeat) {
      program.add(wire::Verb::kReplay).timed = repeat > 0;
    }
  }
  return median_seconds(worker, program, kernel) / static_cast<double>(launches);
}

}  // namespace tightlane
