#include "reference/declared/declared_op.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

Code poison_for(const Tensor& tensor, Random& random) {
  if (tensor.dtype() == DType::kBool) return random.below(2);
  if (!is_float(tensor.dtype())) {
    // Another request's index does harm without a fault.
    const Code another = tensor.code(random.below(tensor.size()));
    return random.pick<Code>({another, another, -1, INT32_MAX, INT32_MIN});
  }
  const double largest = format_of(tensor.dtype()).largest;
  return encode(tensor.dtype(), random.pick({kNaN, kNaN, kNaN, kInfinity, largest, -largest}));
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Step step = twisted.steps.back();
  step.dead_fill = random.pick<std::uint8_t>({0xFF, 0xFF, 0x7B});
  const Ownership ownership = run_reference(BoundCall(kernel.contract, step.call));
  for (int argument = 0; argument < std::ssize(step.call.arguments); ++argument) {
    const Tensor* tensor = step.call.arguments[argument].tensor();
    if (tensor == nullptr || !tensor->has_contents()) continue;
    const std::vector<Span> dead = uncovered(ownership.reads, argument, tensor->size());
    if (dead.empty()) continue;
    try_edit(step.call, kernel, 2, [&](Call& call) {
      for (const Span& span : dead) {
        Tensor& poisoned = tensor_of(call, span);
        poisoned.fill_code(span.begin, span.count, poison_for(poisoned, random));
      }
    });
  }
  twisted.steps.push_back(std::move(step));
  return true;
}

bool explains(const Evidence& evidence) {
  // A missing or stray write needs old contents only to be seen.
  if (kFootprint.explains(evidence)) return false;
  for (const Evidence::ValidStep& valid : evidence.valid_steps) {
    const Call& call = valid.step->call;
    if (valid.step->dead_fill != kDefaultDeadFill) return true;
    for (int argument = 0; argument < std::ssize(call.arguments); ++argument) {
      const Tensor* tensor = call.arguments[argument].tensor();
      if (tensor == nullptr || !tensor->has_contents()) continue;
      // Neither poison nor the shrinker's zeros get into such a tensor.
      if (has_declared_range(*valid.bound.contract().op, call.arguments[argument].name)) continue;
      for (const Span& dead : uncovered(valid.ownership.reads, argument, tensor->size())) {
        for (std::int64_t element = dead.begin; element < dead.end(); ++element) {
          if (tensor->code(element) != 0) return true;
        }
      }
    }
  }
  return false;
}

}  // namespace

const Check kPoison{"poison",
                    "NaN, huge values and other requests' indices in dead memory change nothing.",
                    nullptr, twist, explains};

}  // namespace tightlane
