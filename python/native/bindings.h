// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

namespace tightlane {

void bind_arithmetic(nanobind::module_& module);
void bind_contracts(nanobind::module_& module);
void bind_kernels(nanobind::module_& module);
void bind_live_calls(nanobind::module_& module);
void bind_memory(nanobind::module_& module);
void bind_references(nanobind::module_& module);

}  // namespace tightlane
