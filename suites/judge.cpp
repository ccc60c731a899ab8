#include "suites/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "suites/comparer.h"
#include "suites/sameness.h"

namespace tightlane {
namespace {

std::optional<Mismatch> first_stray_write(const JudgedStep& judged) {
  const Call& call = judged.step->call;
  for (int argument = 0; argument < std::ssize(call.arguments); ++argument) {
    const Tensor* tensor = call.arguments[argument].tensor();
    if (tensor == nullptr) continue;
    for (const Span& kept : uncovered(judged.ownership.writes, argument, tensor->size())) {
      const auto element = judged.observation.first_change(argument, kept.begin, kept.end());
      if (!element) continue;
      const Code before = initial_code(*judged.step, *tensor, *element);
      return Mismatch{
          .symptom = Symptom::kStray,
          .argument = argument,
          .element = *element,
          .got = load_code(tensor->dtype(), judged.observation.dense(argument), *element),
          .expected = decode(tensor->dtype(), before),
          .expected_code = before};
    }
  }
  const auto& damage = judged.observation.damage();
  if (!damage) return std::nullopt;
  const Argument& nearest = call.arguments[damage->argument];
  const std::int64_t bytes = nearest.tensor()->placed_size() * nearest.tensor()->element_bytes();
  return Mismatch{.symptom = Symptom::kStray,
                  .argument = damage->argument,
                  .note = describe_miss(nearest.name, damage->offset, 1, bytes)};
}

// Leaves the step's ownership empty if the kernel owes no result.
std::optional<Mismatch> judge_step(const Contract& contract, JudgedStep& judged,
                                   const StepOutcome& outcome, Verdict& verdict) {
  if (outcome.status == wire::Status::kFailed || outcome.status == wire::Status::kNotRun) {
    return Mismatch{.symptom = Symptom::kFailed, .note = outcome.message};
  }
  if (outcome.status == wire::Status::kFellBack) {
    verdict.refusal = outcome.message;
    return std::nullopt;
  }
  const BoundCall bound(contract, judged.step->call);
  const Validity validity = validate(bound);
  if (outcome.status == wire::Status::kRefused) {
    if (auto stray = first_stray_write(judged)) return stray;
    if (validity.standing == Standing::kValid) {
      verdict.refusal = outcome.message;
    } else if (outcome.message.empty()) {
      return Mismatch{.symptom = Symptom::kSilentRefusal, .note = validity.reason};
    }
    return std::nullopt;
  }
  if (validity.standing != Standing::kValid) {
    const int written = first_stray_write(judged).value_or(Mismatch{}).argument;
    return Mismatch{.symptom = Symptom::kAccepted, .argument = written, .note = validity.reason};
  }
  Comparer comparer(*judged.step, judged.observation);
  judged.ownership = run_reference(bound, &comparer);
  verdict.accuracy.add(comparer.accuracy());
  if (auto mismatch = comparer.mismatch()) return mismatch;
  return first_stray_write(judged);
}

}  // namespace

Verdict judge(const Kernel& kernel, const Case& judged, const Outcome& outcome) {
  Verdict verdict;
  if (const std::vector<std::string> missing = missing_arguments(kernel); !missing.empty()) {
    verdict.mismatch = {.symptom = Symptom::kLacksArguments,
                        .note = fmt::format("{}", fmt::join(missing, ", "))};
    return verdict;
  }
  if (outcome.death) {
    verdict.mismatch = {.symptom = outcome.death->hung ? Symptom::kHang : Symptom::kCrash,
                        .step = static_cast<int>(judged.steps.size()) - 1,
                        .note = outcome.death->cause};
    return verdict;
  }
  std::vector<JudgedStep> ran;
  ran.reserve(judged.steps.size());
  for (int index = 0; index < std::ssize(judged.steps); ++index) {
    const Step& step = judged.steps[index];
    const StepOutcome& result = outcome.steps[index];
    ran.push_back({index, &step, Observation(step, result.image)});
    verdict.mismatch = judge_step(kernel.contract, ran.back(), result, verdict);
    if (verdict.refusal && !kernel.may_refuse_valid_input()) {
      verdict.mismatch = {.symptom = Symptom::kRefused, .note = *verdict.refusal};
    }
    if (result.status == wire::Status::kOutOfBounds) {
      if (!verdict.mismatch) verdict.mismatch = {.symptom = Symptom::kOutOfBounds};
      verdict.mismatch->stray_access = result.message;
    }
    if (verdict.mismatch) {
      verdict.mismatch->step = index;
      return verdict;
    }
    if (result.status != wire::Status::kOk) ran.pop_back();
  }
  verdict.mismatch = first_difference(kernel, ran);
  return verdict;
}

std::optional<Mismatch> judge_stored_outputs(const Case& golden) {
  if (std::ranges::all_of(golden.steps,
                          [](const Step& step) { return step.expected.arguments.empty(); }))
    return std::nullopt;
  const Contract contract(op_named(golden.op), golden.conventions,
                          {.intermediate = DType::kFloat32});
  for (int index = 0; index < std::ssize(golden.steps); ++index) {
    const Step& step = golden.steps[index];
    if (step.expected.arguments.empty()) continue;
    if (const Validity validity = validate(BoundCall(contract, step.call));
        validity.standing != Standing::kValid) {
      return Mismatch{.symptom = Symptom::kAccepted, .step = index, .note = validity.reason};
    }
    Step after = step;
    for (const Argument& output : step.expected.arguments)
      after.call.set(output.name, output.value);
    const ImageLayout layout(after.call);
    std::vector<std::byte> image(layout.bytes);
    write_image(after, layout, image.data());
    JudgedStep judged{index, &step, Observation(step, image)};
    Verdict verdict;
    if (auto mismatch = judge_step(contract, judged, {}, verdict)) {
      mismatch->step = index;
      return mismatch;
    }
  }
  return std::nullopt;
}

}  // namespace tightlane
