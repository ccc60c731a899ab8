#include "suites/execute.h"

#include <algorithm>

#include "suites/compose.h"
#include "suites/program.h"

namespace tightlane {
namespace {

wire::State state_for(Action action) {
  if (action == Action::kCapture || action == Action::kReplay) return wire::State::kGraph;
  return action == Action::kOverlap ? wire::State::kOverlap : wire::State::kLaunch;
}

// Work that does not wait for the stream is overwritten, and work that the stream does not wait
// for is missed.
void add_late_commands(Program& program, const Step& step, const Program::Placed& placed,
                       bool is_overlapped) {
  const int stream = step.action == Action::kLate ? 1 : 2;
  const std::int64_t image = program.scratch(placed.bytes);
  program.copy(image, placed.image, placed.bytes);  // So that early work finds valid indices.
  if (step.action == Action::kLate) {
    program.call(placed, image);  // A first launch loads code, and so waits for every stream.
    program.add(wire::Verb::kHold);
  }
  program.copy(image, placed.image, placed.bytes).stream = stream;
  program.call(placed, image, {.setup = step.action == Action::kOverlap, .plan = true, .run = true})
      .stream = stream;
  program.copy(placed.image, image, placed.bytes).stream = stream;
  if (!is_overlapped) program.add(wire::Verb::kRelease);
}

// A graph holds addresses, so it runs on one scratch image, through which each step passes.
void add_commands(Program& program, const Step& step, const Program::Placed& placed,
                  std::int64_t& graph_image) {
  if (step.action == Action::kLaunch) {
    program.call(placed, placed.image);
    return;
  }
  if (step.action == Action::kCapture) {
    graph_image = program.scratch(placed.bytes);
    // Engines warm a kernel up first, so that it loads and tunes outside the capture.
    program.copy(graph_image, placed.image, placed.bytes);
    program.call(placed, graph_image);
    program.add(wire::Verb::kBeginCapture);
    program.call(placed, graph_image, {.run = true});
    program.add(wire::Verb::kEndCapture);
  }
  program.copy(graph_image, placed.image, placed.bytes);
  program.call(placed, graph_image, {.plan = true});
  program.add(wire::Verb::kReplay);
  program.copy(placed.image, graph_image, placed.bytes);
}

}  // namespace

void Outcome::keep() {
  if (steps.empty()) return;
  // A case's images are consecutive.
  const std::byte* first = steps.front().image.data();
  auto copy = std::make_shared<const std::vector<std::byte>>(
      first, steps.back().image.data() + steps.back().image.size());
  for (StepOutcome& step : steps) {
    step.image = std::span(*copy).subspan(step.image.data() - first, step.image.size());
  }
  kept_ = std::move(copy);
}

std::vector<Outcome> execute(Worker& worker, const Kernel& kernel, std::span<const Case> cases) {
  struct Lowered {
    const Step* step;
    Outcome* outcome;
    Program::Placed placed;
    std::span<wire::Command> commands;
  };
  std::vector<Outcome> outcomes(cases.size());
  if (!missing_arguments(kernel).empty()) return outcomes;
  if (kernel.scenario != nullptr) {
    std::ranges::transform(cases, outcomes.begin(),
                           [&](const Case& script) { return perform(worker, kernel, script); });
    return outcomes;
  }
  std::vector<Lowered> lowered;
  Program program(worker, kernel);
  for (std::size_t index = 0; index < cases.size(); ++index) {
    for (const Step& step : cases[index].steps) {
      lowered.push_back({&step, &outcomes[index], program.place(step)});
    }
  }
  std::int64_t graph_image = 0;
  for (Lowered& each : lowered) {
    const std::size_t first = program.commands().size();
    if (each.step->action == Action::kLate || each.step->action == Action::kOverlap) {
      const bool is_overlapped =
          &each != &lowered.back() && (&each + 1)->step->action == Action::kOverlap;
      add_late_commands(program, *each.step, each.placed, is_overlapped);
    } else {
      add_commands(program, *each.step, each.placed, graph_image);
    }
    each.commands = program.commands().subspan(first);
    for (wire::Command& command : each.commands) {
      command.schedule = each.step->schedule;
      command.workspace = each.step->workspace;
      command.sentinel = each.step->sentinel;
      command.tuning = each.step->tuning;
      command.state = state_for(each.step->action);
    }
  }

  if (cases.size() == 1) worker.control().settings.assign(cases.front().settings);
  const std::optional<Death> death = worker.run();
  if (cases.size() == 1) outcomes.front().settings = worker.control().settings.view();
  if (death) {
    for (Outcome& outcome : outcomes) outcome.death = death;
    return outcomes;
  }
  StepOutcome captured;
  for (const Lowered& each : lowered) {
    StepOutcome result = each.step->action == Action::kReplay ? captured : StepOutcome{};
    for (const wire::Command& command : each.commands) {
      if (result.status != wire::Status::kOk) break;
      result = {command.status, std::string(command.message.view())};
    }
    if (each.step->action == Action::kCapture) captured = result;
    result.image = program.image_after(*each.step, each.placed);
    each.outcome->steps.push_back(std::move(result));
  }
  return outcomes;
}

}  // namespace tightlane
