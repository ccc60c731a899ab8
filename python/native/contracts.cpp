// What Python needs to know of the catalogue's ops.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/nearest.h"
#include "python/native/bindings.h"
#include "reference/op.h"

namespace tightlane {

namespace nb = nanobind;

void bind_contracts(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("is_optional", &Parameter::is_optional)
      .def_prop_ro("is_tensor", [](const Parameter& self) { return self.kind == Kind::kTensor; })
      .def_prop_ro("is_flag", [](const Parameter& self) { return self.kind == Kind::kFlag; })
      .def_prop_ro("is_written",
                   [](const Parameter& self) { return self.direction != Direction::kIn; })
      .def_prop_ro("is_output",
                   [](const Parameter& self) { return self.direction == Direction::kOut; });
  module.def("parameters", [](std::string_view op) { return op_named(op).schema.parameters; });
  module.def("suggestion", [](std::string_view typed, const std::vector<std::string>& valid) {
    return suggestion(typed, valid);
  });
}

}  // namespace tightlane
