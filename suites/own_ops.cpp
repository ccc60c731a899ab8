#include "suites/own_ops.h"

#include <fmt/format.h>

#include "core/error.h"
#include "reference/declared/declared_op.h"
#include "suites/program.h"
#include "suites/worker.h"

namespace tightlane {
namespace {

// A child dies with the thread that started it, so no thread uses another's.
Worker& reference_worker(const Target& target) {
  thread_local std::map<std::string, std::unique_ptr<Worker>> workers;
  std::unique_ptr<Worker>& worker = workers[target.modules.front().label()];
  if (!worker) {
    worker = std::make_unique<Worker>(target);
    worker->control().runs_references = true;
  }
  return *worker;
}

// Gives the bytes of its tensors.
std::int64_t put_questions(wire::Tape& tape, const BoundCall& bound, const Questions& questions) {
  std::vector<wire::Argument> arguments;
  std::vector<std::uint8_t> is_output;
  for (const Argument* argument : questions.arguments) {
    wire::Argument& sent = arguments.emplace_back(to_wire(bound.call(), *argument, 0));
    if (std::holds_alternative<bool>(argument->value)) sent.dtype = DType::kBool;
    is_output.push_back(bound.schema().parameter(argument->name)->direction != Direction::kIn ? 1
                                                                                              : 0);
  }
  tape.put<wire::Question>({&questions.common, 1});
  tape.put<wire::Argument>(arguments);
  tape.put<std::uint8_t>(is_output);
  std::int64_t total = 0;
  for (const Argument* argument : questions.arguments) {
    const Tensor* tensor = argument->tensor();
    const auto bytes = tensor != nullptr ? tensor->bytes() : std::span<const std::byte>();
    tape.put<std::byte>(bytes);
    total += std::ssize(bytes);
  }
  tape.put<wire::Slice>(questions.slices);
  return total;
}

std::vector<wire::Answer> ask(const Target& target, const BoundCall& bound,
                              const Questions& questions) {
  Worker& worker = reference_worker(target);
  worker.start();
  wire::Tape tape(worker.data());
  worker.control().device_bytes = put_questions(tape, bound, questions);
  if (const std::optional<Death> death = worker.run()) {
    std::vector<std::string> sizes;
    for (const Axis& axis : bound.schema().axes)
      sizes.push_back(fmt::format("{} = {}", axis.name, bound.size(axis.name)));
    throw Error("the reference of op {} failed, on a call with {}: {}", bound.schema().name,
                fmt::join(sizes, ", "), death->cause);
  }
  std::vector<wire::Answer> answers(questions.requests);
  for (wire::Answer& answer : answers) answer = wire::Answer::get(tape);
  return answers;
}

}  // namespace

void adopt_op(const std::string& name, const std::string& declaration, const Target& target,
              const Module& module) {
  for (const Op* known : own_ops()) {
    if (known->schema.name != name) continue;
    if (known->declared->text == declaration) return;
    throw Error("two ops are named {}, and their declarations differ", name);
  }
  Target alone = target;
  alone.modules = {module};
  add_own_op(parse_op(name, declaration, std::bind_front(ask, std::move(alone))));
}

}  // namespace tightlane
