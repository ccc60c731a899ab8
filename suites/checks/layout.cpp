#include <algorithm>

#include "reference/edits.h"
#include "reference/model.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

// Half of the calls keep every row 16-byte aligned, so that vector paths meet strides too.
void displace(Call& call, const Kernel& kernel, Random& random) {
  const Declaration& declared = kernel.declaration;
  const bool aligned = random.one_in(2);
  for (Argument& argument : call.arguments) {
    Tensor* tensor = argument.tensor();
    if (tensor == nullptr || random.one_in(2)) continue;
    // An input that is always overwritten is placed for its output too.
    std::int64_t bytes =
        std::max<std::int64_t>(declared.alignment_of(argument.name), aligned ? 16 : 1);
    bool strides_rows = declared.takes_stride(argument.name, 0);
    bool strides_all = declared.takes_stride(argument.name, 1);
    for (const auto& [output, input] : declared.aliased) {
      if (input != argument.name) continue;
      bytes = std::max(bytes, declared.alignment_of(output));
      strides_rows &= declared.takes_stride(output, 0);
      strides_all &= declared.takes_stride(output, 1);
    }
    const std::int64_t unit = std::max<std::int64_t>(bytes / tensor->element_bytes(), 1);
    Placement placement{.offset = unit * random.pick({0, 0, 1, 2, 4})};
    if (strides_rows && tensor->rank() > 1 && !random.one_in(4)) {
      placement.gaps.resize(tensor->rank());
      std::generate(placement.gaps.begin(),
                    strides_all ? placement.gaps.end() - 1 : placement.gaps.begin() + 1,
                    [&] { return unit * random.pick({0, 1, 1, 2, 4}); });
    }
    if (strides_all && tensor->rank() > 2 && random.one_in(4)) {
      // Head-major pages, for one.
      placement.order = positions(0, tensor->rank());
      const std::int64_t outer = random.below(tensor->rank() - 2);
      std::swap(placement.order[outer], placement.order[outer + 1]);
    }
    const std::string& input = kernel.schema().parameter(argument.name)->overwritten;
    tensor->place(!input.empty() && random.one_in(2) ? Placement{.overwrites = input} : placement);
  }
  alias_outputs(call, declared);
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  return add_edited_step(twisted, kernel, [&](Call& call) { displace(call, kernel, random); });
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.failing.steps, [&](const Step& step) {
    return std::ranges::any_of(step.call.arguments, [&](const Argument& argument) {
      return argument.tensor() != nullptr && argument.tensor()->placement() != Placement{} &&
             !evidence.declaration.aliased.contains(argument.name);
    });
  });
}

}  // namespace

const Check kLayout{
    .name = "layout",
    .summary = "Strides, minimal alignment and in-place forms give the same result, or a refusal.",
    .twist = twist,
    .explains = explains,
    .changes_strides = true,
    .is_separable = true};

}  // namespace tightlane
