#include "cli/standalone/lines.h"

namespace tightlane::standalone {

Step Subject::given(int step) const {
  Step given = steps()[step];
  if (const auto relocation = Relocation::of(kernel.schema(), given.call))
    given.call = relocation->renumbered(given.call);
  return given;
}

Shape Subject::strides(int step, const std::string& argument) const {
  const Tensor& tensor = steps()[step].call.tensor(argument);
  const Placement& placement = tensor.placement();
  if (!placement.overwrites.empty()) return strides(step, placement.overwrites);
  Shape strides = tensor.strides();
  if (tensor.size() == 0 || tensor.rank() == 0) return strides;
  std::int64_t& outermost = strides[tensor.axis_in_memory(0)];
  const bool has_far_stride = placement.far_stride != 0 && !placement.relocates;
  outermost = has_far_stride ? placement.far_stride : outermost * spacing(step, argument);
  return strides;
}

std::int64_t Subject::spacing(int step, const std::string& argument) const {
  const Call& call = steps()[step].call;
  const auto relocation = Relocation::of(kernel.schema(), call);
  const int index = call.index_of(argument);
  return relocation && index >= 0 && relocation->moves(call.arguments[index])
             ? relocation->spacing()
             : 1;
}

}  // namespace tightlane::standalone
