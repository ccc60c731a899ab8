// Calls on Python's own arrays: saving one as a case, and running the reference on one.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/case_file.h"
#include "python/native/bindings.h"
#include "reference/live/capture.h"
#include "reference/live/solution.h"

namespace tightlane {
namespace {

namespace nb = nanobind;

void add_scalar(LiveCall& call, const std::string& name,
                const std::variant<bool, std::int64_t, double, std::string>& scalar) {
  std::visit([&](const auto& value) { call.scalars.set(name, value); }, scalar);
}

void add_tensor(LiveCall& call, const std::string& name, const std::string& dtype,
                const Shape& shape, const Shape& strides, std::uint64_t address,
                const nb::callable& read) {
  const auto copy = [read](const Selections& kept, std::span<std::byte> into) {
    read(kept, nb::steal(PyMemoryView_FromMemory(reinterpret_cast<char*>(into.data()),
                                                 std::ssize(into), PyBUF_WRITE)));
  };
  call.tensors[name] = {dtype, shape, strides, address, copy};
}

void save(const std::string& path, const std::string& op, const Conventions& conventions,
          const LiveCall& call, const ByArgument<std::string>& aliased) {
  const Case captured = capture({op_named(op), conventions}, call, aliased);
  const nb::gil_scoped_release others_may_run;
  save_case(captured, path);
}

std::pair<std::string, nb::dict> outputs_of(const std::string& op, const Conventions& conventions,
                                            const LiveCall& call) {
  const Solution solution = solve({op_named(op), conventions}, call);
  nb::dict outputs;
  for (const Argument& output : solution.outputs.arguments) {
    const std::span<const std::byte> bytes = std::get<Tensor>(output.value).bytes();
    outputs[output.name.c_str()] = nb::bytes(bytes.data(), bytes.size());
  }
  return {solution.refusal, outputs};
}

}  // namespace

void bind_live_calls(nb::module_& module) {
  nb::class_<LiveCall>(module, "LiveCall")
      .def(nb::init())
      .def("add_scalar", add_scalar)
      .def("add_tensor", add_tensor);
  module.def("capture", save);
  module.def("solve", outputs_of);
}

}  // namespace tightlane
