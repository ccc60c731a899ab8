#include "python/native/bindings.h"

NB_MODULE(_native, module) {
  tightlane::bind_arithmetic(module);
  tightlane::bind_contracts(module);
  tightlane::bind_kernels(module);
  tightlane::bind_live_calls(module);
  tightlane::bind_memory(module);
  tightlane::bind_references(module);
}
