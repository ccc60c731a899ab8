#include <algorithm>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

// Half of the calls keep every row 16-byte aligned, so that vector paths meet strides too.
void displace(Call& call, const Schema& schema, Random& random) {
  const bool aligned = random.one_in(2);
  for (Argument& argument : call.arguments) {
    Tensor* tensor = argument.tensor();
    if (tensor == nullptr || random.one_in(2)) continue;
    const std::int64_t unit = aligned ? 16 / tensor->element_bytes() : 1;
    Placement placement{.offset = unit * random.pick({0, 0, 1, 2, 4})};
    if (tensor->rank() > 1 && !random.one_in(4)) {
      placement.gaps.resize(tensor->rank());
      std::generate(placement.gaps.begin(), placement.gaps.end() - 1,
                    [&] { return unit * random.pick({0, 1, 1, 2, 4}); });
    }
    if (tensor->rank() > 2 && random.one_in(4)) {
      // Head-major pages, for one.
      placement.order = positions(0, tensor->rank());
      const std::int64_t outer = random.below(tensor->rank() - 2);
      std::swap(placement.order[outer], placement.order[outer + 1]);
    }
    const std::string& input = schema.parameter(argument.name)->overwritten;
    tensor->place(!input.empty() && random.one_in(2) ? Placement{.overwrites = input} : placement);
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  return add_edited_step(twisted, kernel,
                         [&](Call& call) { displace(call, kernel.schema(), random); });
}

bool explains(const Evidence& evidence) {
  return any_tensor(evidence.failing,
                    [](const Tensor& tensor) { return tensor.placement() != Placement{}; });
}

}  // namespace

const Check kLayout{
    "layout", "Strides, minimal alignment and in-place forms give the same result, or a refusal.",
    nullptr, twist, explains};

}  // namespace tightlane
