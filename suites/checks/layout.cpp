#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

// Half of the calls keep every row 16-byte aligned, so that vector paths meet strides too.
void displace(Call& call, Random& random) {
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
    tensor->place(std::move(placement));
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  return add_edited_step(twisted, kernel, [&](Call& call) { displace(call, random); });
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps, [](const Step& step) {
    return std::ranges::any_of(step.call.arguments, [](const Argument& argument) {
      return argument.tensor() != nullptr && argument.tensor()->placement() != Placement{};
    });
  });
}

}  // namespace

const Check kLayout{"layout",
                    "Strided rows and minimal alignment give the same result, or a refusal.",
                    nullptr, twist, explains};

}  // namespace tightlane
