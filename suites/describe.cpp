#include "suites/describe.h"

#include <fmt/format.h>

#include "suites/checks/checks.h"
#include "suites/heat_map.h"
#include "suites/wording.h"

namespace tightlane {
namespace {

constexpr int kHopperFp8Bits = 14;

std::string describe_element(const Contract& contract, const Call& call, const Mismatch& mismatch) {
  const BoundCall bound(contract, call);
  std::optional<Batch> batch;
  if (validate(bound).standing == Standing::kValid) batch.emplace(bound);
  const Argument& argument = call.arguments[mismatch.argument];
  const DType dtype = argument.tensor()->dtype();
  Shape position = argument.tensor()->position_of(mismatch.element);
  // Rules are of rows.
  if (mismatch.symptom == Symptom::kBrokenRule && position.size() > 1) position.pop_back();
  const std::string element =
      fmt::format("{}[{}]", argument.name,
                  show_position(contract.schema, batch ? &*batch : nullptr, argument, position));
  const std::string got = show_element(mismatch.got, dtype);
  std::string expected = mismatch.expected_code ? show_element(*mismatch.expected_code, dtype)
                                                : show_number(mismatch.expected, dtype);
  if (!mismatch.note.empty()) expected = mismatch.note;
  switch (mismatch.symptom) {
    case Symptom::kBrokenRule:
      return fmt::format("{} {}", element, mismatch.note);
    case Symptom::kDiffers:
      return fmt::format("{} is {}, but the same inputs gave {} in step {}", element, got, expected,
                         mismatch.other_step);
    case Symptom::kUnwritten:
      if (argument.tensor()->has_contents())
        return fmt::format("{} is still {}, not {}", element, got, expected);
      return fmt::format("{} was not written; it should be {}", element, expected);
    case Symptom::kStray:
      return fmt::format("{} became {}, but must not change", element, got);
    default:
      return fmt::format("{} is {}, not {}", element, got, expected);
  }
}

std::vector<std::string> details_of(const Call& call, const Mismatch& mismatch) {
  std::vector<std::string> lines;
  if (mismatch.element >= 0 && mismatch.symptom != Symptom::kBrokenRule) {
    const DType dtype = call.arguments[mismatch.argument].tensor()->dtype();
    lines.push_back("expected  " + (mismatch.expected_code
                                        ? show_code(*mismatch.expected_code, dtype)
                                        : show_number(mismatch.expected, dtype)));
    lines.push_back("got       " + show_code(mismatch.got, dtype));
    const bool is_bounded = mismatch.bound > 0 && std::isfinite(mismatch.expected);
    lines.push_back("bound     " + (is_bounded ? fmt::format("{:.2g}", mismatch.bound) : "exact"));
  }
  if (mismatch.wrong_elements > 0) {
    lines.push_back(fmt::format("wrong     {} of {}", mismatch.wrong_elements,
                                plural(mismatch.judged_elements, "judged element")));
  }
  if (!mismatch.stray_access.empty() && mismatch.symptom != Symptom::kOutOfBounds) {
    lines.push_back("access    " + mismatch.stray_access);
  }
  return lines;
}

bool conforms_under(Kernel kernel, Contract other, const Failure& failure) {
  const bool frees_pad_rows = other.convention("pad_output") == "unspecified" &&
                              kernel.contract.convention("pad_output") != "unspecified";
  kernel.contract = std::move(other);
  if (!why_not_admitted(kernel, failure.failing).empty()) return false;
  const Verdict verdict = judge(kernel, failure.failing, failure.outcome);
  // Not by leaving other elements unjudged, as a type that overflows sooner would.
  return !verdict.mismatch && (frees_pad_rows || verdict.accuracy.judged == verdict.accuracy.owed);
}

// One convention at a time; failing that, two.
std::vector<std::string> convention_hints(const Kernel& kernel, const Failure& failure) {
  const Contract& contract = kernel.contract;
  const auto fitting_values = [&](const Convention& convention, Conventions others) {
    std::vector<std::string> fitting;
    for (const std::string& value : convention.values) {
      others[convention.name] = value;
      if (value != contract.convention(convention.name) &&
          conforms_under(kernel, {*contract.op, others, contract.precision}, failure))
        fitting.push_back(value);
    }
    return fmt::format("{}", fmt::join(fitting, " or "));
  };
  std::vector<std::string> hints;
  const std::vector<Convention>& all = contract.schema.conventions;
  for (const Convention& convention : all) {
    const std::string values = fitting_values(convention, contract.conventions);
    if (values.empty()) continue;
    hints.push_back(fmt::format("This case conforms under {} = {}; the kernel declares {}.",
                                convention.name, values, contract.convention(convention.name)));
  }
  for (auto first = all.begin(); first != all.end() && hints.empty(); ++first) {
    for (const std::string& value : first->values) {
      Conventions changed = contract.conventions;
      changed[first->name] = value;
      for (auto second = first + 1; second != all.end() && hints.empty(); ++second) {
        const std::string values = fitting_values(*second, changed);
        if (values.empty()) continue;
        hints.push_back(fmt::format("This case conforms under {} = {} together with {} = {}.",
                                    first->name, value, second->name, values));
      }
    }
  }
  return hints;
}

std::vector<std::string> hints_for(const Kernel& kernel, const Failure& failure) {
  std::vector<std::string> hints;
  if (!failure.recurs) {
    hints.emplace_back(
        "It did not fail again in a new process, so it may be a race or depend on earlier calls.");
  }
  if (failure.recurs && !failure.is_minimal) hints.emplace_back("Shrinking stopped early.");
  if (failure.failing.steps[failure.mismatch.step].action == Action::kCapture &&
      failure.mismatch.symptom == Symptom::kUnwritten) {
    hints.emplace_back(
        "A graph holds only launches on the call's stream. A plain function can declare "
        "`capturable` false.");
  }
  if (failure.failing.steps[failure.mismatch.step].action == Action::kCapture &&
      failure.mismatch.symptom == Symptom::kFailed) {
    hints.emplace_back(
        "A kernel that waits for the device, and is never put in a graph, can declare "
        "`synchronizes`.");
  }
  if (!failure.outcome.settings.empty()) hints.push_back("It ran with " + failure.outcome.settings);
  const Contract& contract = kernel.contract;
  if (kernel.scenario == nullptr)
    std::ranges::move(convention_hints(kernel, failure), std::back_inserter(hints));
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    Precision coarser = contract.precision;
    coarser.intermediate = dtype;
    if (!conforms_under(kernel, {*contract.op, contract.conventions, coarser}, failure)) continue;
    hints.push_back(
        fmt::format("This case conforms if intermediates round to {}.", name_of(dtype)));
    break;
  }
  for (const Products products : {Products::kRounded, Products::kFp8}) {
    Precision coarser = contract.precision;
    coarser.products = products;
    if (!conforms_under(kernel, {*contract.op, contract.conventions, coarser}, failure)) continue;
    hints.push_back(fmt::format("This case conforms under the precision products = {}.",
                                kProductsNames.at(static_cast<std::size_t>(products))));
    break;
  }
  Precision narrow_sums = contract.precision;
  narrow_sums.dot_bits = kHopperFp8Bits;
  const auto holds_fp8 = [](const Tensor& tensor) { return is_fp8(tensor.dtype()); };
  if (contract.op->declared != nullptr && any_tensor(failure.failing, holds_fp8) &&
      conforms_under(kernel, {*contract.op, contract.conventions, narrow_sums}, failure)) {
    hints.push_back(fmt::format(
        "This case conforms under the precision dot_bits = {}, that of Hopper's FP8 tensor cores.",
        kHopperFp8Bits));
  }
  return hints;
}

std::vector<ShownStep> steps_of(const Schema& schema, const Case& shown, int failing_step) {
  constexpr std::size_t kMostStepsInFull = 8;
  std::vector<ShownStep> steps;
  const Call& first = shown.steps.front().call;
  for (const Step& step : shown.steps) {
    ShownStep& listed = steps.emplace_back(ShownStep{std::string(name_of(step.action))});
    if (shown.steps.size() > kMostStepsInFull && &step.call != &first &&
        &step != &shown.steps[failing_step]) {
      listed.arguments.push_back({"(arguments)", "", "in the case file"});
      continue;
    }
    for (const Parameter& parameter : schema.parameters) {
      const std::string& name = parameter.name;
      if (!step.call.has(name)) continue;
      if (&step.call != &first && first.has(name) && first.value(name) == step.call.value(name))
        continue;
      const Tensor* tensor = step.call.find_tensor(name);
      listed.arguments.push_back(
          {name, tensor != nullptr ? show_type(*tensor) : "", show_values(step.call.value(name))});
    }
    if (step.dead_fill != kDefaultDeadFill) {
      listed.arguments.push_back({"(dead bytes)", "", fmt::format("0x{:02X}", step.dead_fill)});
    }
    if (step.workspace != 0) {
      listed.arguments.push_back(
          {"(workspace)", "",
           step.workspace == kLeftOver ? "left over" : fmt::format("0x{:02X}", step.workspace)});
    }
    if (step.schedule != 0)
      listed.arguments.push_back({"(schedule)", "", std::to_string(step.schedule)});
  }
  return steps;
}

}  // namespace

std::string describe_mismatch(const Contract& contract, const Case& failing,
                              const Mismatch& mismatch) {
  if (mismatch.element >= 0)
    return describe_element(contract, failing.steps[mismatch.step].call, mismatch);
  switch (mismatch.symptom) {
    case Symptom::kStray:
      return "the kernel writes " + mismatch.note;
    case Symptom::kLacksArguments:
      return "the kernel cannot be called: it lacks the arguments " + mismatch.note;
    case Symptom::kSkewed:
      return mismatch.note;
    case Symptom::kAccepted:
      return "the kernel accepts invalid input: " + mismatch.note;
    case Symptom::kRefused:
      return "the kernel refuses valid input: " + mismatch.note;
    case Symptom::kSilentRefusal:
      return "the kernel refuses without saying why: " + mismatch.note;
    case Symptom::kOutOfBounds:
      return mismatch.stray_access;
    case Symptom::kFailed:
      return "the kernel fails: " + mismatch.note;
    case Symptom::kHang:
      return "the kernel hangs: " + mismatch.note;
    default:
      return "the kernel faults: " + mismatch.note;
  }
}

Finding describe(const Kernel& kernel, const Failure& original, const Failure& shrunk) {
  const Mismatch& mismatch = shrunk.mismatch;
  return {.op = kernel.schema().name,
          .kernel = kernel.name,
          .defect = kernel.module.defect,
          .check = std::string(kernel.scenario != nullptr
                                   ? kernel.scenario->check
                                   : check_that_explains(Evidence(kernel, shrunk.failing, mismatch),
                                                         shrunk.is_minimal, shrunk.recurs)
                                         .name),
          .message = describe_mismatch(kernel.contract, shrunk.failing, mismatch),
          .details = details_of(shrunk.failing.steps[mismatch.step].call, mismatch),
          .hints = hints_for(kernel, shrunk),
          .original_size = show_size(kernel.contract, original.failing, original.mismatch.step),
          .shrunk_size = show_size(kernel.contract, shrunk.failing, mismatch.step),
          .steps = steps_of(kernel.schema(), shrunk.failing, mismatch.step),
          .failing_step = mismatch.step,
          .heat_map = heat_map_of(kernel, shrunk)};
}

}  // namespace tightlane
