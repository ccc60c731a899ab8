// A module's one exported symbol, and the kernels that its declarations have added.
#include <cstdlib>

#include "binding.h"

namespace {

constexpr int32_t kMaxKernels = 256;

constinit TightlaneKernel declared[kMaxKernels] = {};
constinit TightlaneModule this_module = {TIGHTLANE_ABI_VERSION, TIGHTLANE_DEVICE_NAME, declared, 0};

}  // namespace

bool tightlane::kernels::add_to_module(const TightlaneKernel& kernel) {
  if (this_module.kernel_count == kMaxKernels) std::abort();
  declared[this_module.kernel_count++] = kernel;
  return true;
}

__attribute__((visibility("default"))) const TightlaneModule* tightlane_module() {
  return &this_module;
}
