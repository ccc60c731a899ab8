#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

std::string_view obstacle(const Kernel& kernel) {
  return kernel.refuses_invalid() ? "" : "the kernel does not declare that it validates";
}

// One position fewer or more, or none at all.
Selection resized(std::int64_t length, Random& random) {
  Selection kept =
      positions(0, random.pick({length - 1, length - 1, length, length, std::int64_t{0}}));
  if (std::ssize(kept) == length) kept.push_back(length - 1);
  return kept;
}

// The same bytes as far as they go, so that an accepted call meets plausible contents.
Tensor recast(const Tensor& tensor, DType dtype, Shape shape) {
  Tensor result = tensor.like(dtype, std::move(shape));
  if (tensor.has_contents() && dtype == tensor.dtype()) {
    std::copy_n(tensor.bytes().begin(), std::min(tensor.bytes().size(), result.bytes().size()),
                result.mutable_bytes().begin());
  }
  return result;
}

void spoil_tensor(const Call& call, Tensor& tensor, bool on_host, Random& random) {
  if (on_host && tensor.has_contents() && tensor.size() > 0 && random.one_in(2)) {
    const std::int64_t element = random.below(tensor.size());
    return tensor.set_code(element, special_code(call, tensor, element, random));
  }
  Shape shape = tensor.shape();
  if (!shape.empty() && !random.one_in(3)) {
    const auto axis = static_cast<int>(random.below(tensor.rank()));
    tensor = select(tensor, axis, resized(shape[axis], random));
  } else if (random.one_in(3)) {
    if (!shape.empty() && random.one_in(2)) {
      shape.pop_back();
    } else {
      shape.insert(random.one_in(2) ? shape.begin() : shape.end(), 1);
    }
    tensor = recast(tensor, tensor.dtype(), shape);
  } else {
    tensor = recast(tensor, static_cast<DType>(random.below(kFormats.size())), shape);
  }
}

// One change, which `validate` may or may not object to.
void spoil(Call& call, const Kernel& kernel, Random& random) {
  const Schema& schema = kernel.schema();
  if (!schema.axes.empty() && random.one_in(8)) {
    const BoundCall bound(kernel.contract, call);
    const Axis& axis = schema.axes[random.below(std::ssize(schema.axes))];
    call = select(bound, axis, resized(bound.size(axis.name), random));
    return;
  }
  Argument& argument = call.arguments[random.below(std::ssize(call.arguments))];
  const Parameter& parameter = *schema.parameter(argument.name);
  if (parameter.is_optional && random.one_in(4)) {
    // With others, or a rule on three arguments could hide behind one on two.
    for (const Parameter& other : schema.parameters) {
      if (&other == &parameter || (other.is_optional && random.one_in(4))) call.erase(other.name);
    }
    return;
  }
  if (Tensor* tensor = argument.tensor())
    return spoil_tensor(call, *tensor, schema.is_on_host(parameter), random);
  if (auto* integer = std::get_if<std::int64_t>(&argument.value)) {
    *integer = random.pick<std::int64_t>(
        {*integer - 1, *integer + 1, 0, -1, *integer + (std::int64_t{1} << 32), INT64_MAX});
  } else if (auto* real = std::get_if<double>(&argument.value)) {
    *real = random.pick({0.0, -*real, kNaN, kInfinity, 2 * *real, 2.0, 0x1p-120});
  } else if (auto* flag = std::get_if<bool>(&argument.value)) {
    *flag = !*flag;
  } else if (auto* text = std::get_if<std::string>(&argument.value)) {
    const std::vector<std::string>& options = parameter.options;
    *text =
        random.pick<std::string>({options[random.below(std::ssize(options))], "none", "unknown"});
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step step = twisted.steps.front();
  step.action = Action::kLaunch;
  const auto edit = [&](Call& call) { spoil(call, kernel, random); };
  if (!try_edit(step.call, kernel, 16, edit, Standing::kRejected)) return false;
  twisted.steps.push_back(std::move(step));
  return true;
}

bool explains(const Evidence& evidence) {
  return evidence.valid_steps.size() < evidence.failing.steps.size();
}

}  // namespace

const Check kReject{"reject",
                    "Invalid input, and only that, gets a clear refusal, and nothing is written.",
                    obstacle, twist, explains};

}  // namespace tightlane
