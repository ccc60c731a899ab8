// The part of a script that makes each step's arguments.
#include <fmt/format.h>

#include "cli/standalone/lines.h"
#include "cli/standalone/literals.h"

namespace tightlane::standalone {
namespace {

// Otherwise plain tensors do as well, and read better.
bool surroundings_matter(const Subject& subject) {
  const Mismatch& mismatch = subject.failure.mismatch;
  const bool is_beside = mismatch.symptom == Symptom::kStray && mismatch.element < 0;
  return is_beside || mismatch.ends_worker() || mismatch.symptom == Symptom::kDiffers ||
         std::ranges::any_of(subject.steps(),
                             [](const Step& step) { return step.dead_fill != kDefaultDeadFill; });
}

std::string tensor_expression(const Subject& subject, int step, const Parameter& parameter) {
  const Tensor& tensor = subject.steps()[step].call.tensor(parameter.name);
  const Placement& placement = tensor.placement();
  if (!placement.overwrites.empty())
    return subject.variable(step, placement.overwrites) + "  # In place.";
  const bool is_on_gpu = subject.is_on_gpu && !parameter.is_on_host;
  const Step given = subject.given(step);
  const bool is_stored = given.call.tensor(parameter.name) == tensor;
  std::string text = contents_literal(
      given, parameter.name, is_stored ? std::optional(step) : std::nullopt, subject.helpers);
  if (is_on_gpu) text += ".cuda()";

  const Shape strides = subject.strides(step, parameter.name);
  const bool is_far = strides != tensor.strides();
  std::string layout;
  if (strides != Tensor::output(tensor.dtype(), tensor.shape()).strides())
    layout += fmt::format(", strides=[{}]", fmt::join(strides, ", "));
  if (placement.offset != 0) layout += fmt::format(", offset={}", placement.offset);
  if (layout.empty() && !surroundings_matter(subject)) return text;
  // Where the harness has no memory between slabs, a script has some, and a read of it must show.
  const int fill = is_far && subject.failure.mismatch.ends_worker()
                       ? kDefaultSentinel
                       : subject.steps()[step].dead_fill;
  const bool has_slabs = is_far && tensor.shape()[tensor.axis_in_memory(0)] > 1;
  return fmt::format("{}({}, 0x{:02X}{})",
                     subject.helpers.use(has_slabs && !is_on_gpu ? "placed_far" : "placed"), text,
                     fill, layout);
}

// An earlier step whose tensor this one can share, or else `step`.
int first_with_same(const Subject& subject, int step, const Parameter& parameter) {
  const Step& own = subject.steps()[step];
  const auto can_share = [&](const Call& call) {
    return !Relocation::of(subject.kernel.schema(), call) &&
           std::ranges::none_of(call.arguments, [&](const Argument& other) {
             return other.tensor() != nullptr &&
                    other.tensor()->placement().overwrites == parameter.name;
           });
  };
  if (parameter.direction != Direction::kIn || !can_share(own.call)) return step;
  const auto same = std::ranges::find_if(subject.steps(), [&](const Step& other) {
    return other.dead_fill == own.dead_fill && other.call.has(parameter.name) &&
           other.call.value(parameter.name) == own.call.value(parameter.name) &&
           can_share(other.call);
  });
  return static_cast<int>(same - subject.steps().begin());
}

void add_argument(Lines& lines, const Subject& subject, int step, const Parameter& parameter) {
  const Value& value = subject.steps()[step].call.value(parameter.name);
  const std::string variable = subject.variable(step, parameter.name);
  if (!std::holds_alternative<Tensor>(value)) {
    if (subject.adapter.takes(parameter.name))
      lines.push_back(variable + " = " + scalar_literal(value));
    return;
  }
  const int first = first_with_same(subject, step, parameter);
  lines.push_back(variable + " = " +
                  (first < step ? subject.variable(first, parameter.name)
                                : tensor_expression(subject, step, parameter)));
  if (const std::string copy = parameter.name + "_host"; subject.adapter.takes(copy)) {
    lines.push_back(subject.variable(step, copy) + " = " + variable +
                    (subject.adapter.is_torch ? ".to(\"cpu\", copy=True)" : ".copy()"));
  }
}

}  // namespace

Lines tensor_lines(const Subject& subject) {
  Lines lines;
  for (int step = 0; step < std::ssize(subject.steps()); ++step) {
    const Call& call = subject.steps()[step].call;
    if (!subject.is_one_launch()) lines.push_back(subject.batch(step) + " = SimpleNamespace()");
    // An output that overwrites an input comes after it.
    for (const bool outputs : {false, true}) {
      for (const Parameter& parameter : subject.kernel.schema().parameters) {
        if (call.has(parameter.name) && (parameter.direction == Direction::kOut) == outputs)
          add_argument(lines, subject, step, parameter);
      }
    }
    lines.emplace_back();
  }
  return lines;
}

}  // namespace tightlane::standalone
