// Puts Python functions behind the C ABI, and runs the worker with them.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "core/protocol.h"
#include "python/native/bindings.h"
#include "python/native/references.h"
#include "python/native/worker_library.h"

namespace tightlane {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

// Valid until the step that was given it returns.
struct CallView {
  const TightlaneCall* call;

  const TightlaneArgument* find(std::string_view name) const {
    const std::span arguments(call->arguments, call->argument_count);
    const auto found = std::ranges::find(arguments, name, &TightlaneArgument::name);
    return found == arguments.end() ? nullptr : &*found;
  }
};

const Format& format_of(const DLTensor& tensor) {
  return *std::ranges::find_if(kFormats, [&](const Format& format) {
    return format.dlpack_code == tensor.dtype.code && 8 * format.bytes == tensor.dtype.bits;
  });
}

// A view. A format that the framework may lack comes as unsigned integers.
template <typename Framework>
nb::object array_of(const DLTensor& tensor) {
  nb::dlpack::dtype dtype{tensor.dtype.code, tensor.dtype.bits, 1};
  const bool lacks_bfloat16 = std::is_same_v<Framework, nb::numpy>;
  if (dtype.code >= kTightlaneE4m3fn || (dtype.code == kDLBfloat && lacks_bfloat16))
    dtype.code = kDLUInt;
  const std::vector<std::size_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  return nb::ndarray<Framework>(tensor.data, shape.size(), shape.data(), nb::handle(),
                                tensor.strides, dtype, tensor.device.device_type,
                                tensor.device.device_id)
      .cast(nb::rv_policy::reference);
}

nb::object value_of(const CallView& view, std::string_view name, std::string_view arrays,
                    bool on_host) {
  const TightlaneArgument* argument = view.find(name);
  if (argument == nullptr) return nb::none();
  if (argument->kind == kTightlaneInteger) return nb::int_(argument->integer);
  if (argument->kind == kTightlaneReal) return nb::float_(argument->real);
  if (argument->kind == kTightlaneText) return nb::str(argument->text);
  const DLTensor& tensor = on_host ? argument->host : argument->tensor;
  if (arrays == "numpy") return array_of<nb::numpy>(tensor);
  if (arrays == "shapes")
    return nb::tuple(nb::cast(Shape(tensor.shape, tensor.shape + tensor.ndim)));
  nb::object array = array_of<nb::pytorch>(tensor);
  if (tensor.dtype.code < kTightlaneE4m3fn) return array;
  const std::string dtype = "float8_" + std::string(format_of(tensor).name);
  return array.attr("view")(nb::module_::import_("torch").attr(dtype.c_str()));
}

struct PythonKernel {
  std::string name;
  std::string op;
  std::string declaration;
  // Each is None, or takes a call and gives a status and a message.
  nb::object run;
  nb::object setup;
  nb::object plan;
  nb::object workspace_bytes;  // This one gives a number.
};

nb::object invoke(nb::object PythonKernel::* function, const TightlaneCall* call) {
  return (static_cast<const PythonKernel*>(call->context)->*function)(CallView{call});
}

template <nb::object PythonKernel::* kFunction>
std::int32_t step(const TightlaneCall* call) {
  const nb::gil_scoped_acquire interpreter;
  const auto [status, message] = nb::cast<std::pair<int, std::string>>(invoke(kFunction, call));
  call->message[message.copy(call->message, TIGHTLANE_MESSAGE_BYTES - 1)] = '\0';
  return status;
}

std::int64_t workspace_bytes(const TightlaneCall* call) {
  const nb::gil_scoped_acquire interpreter;
  try {
    return nb::cast<std::int64_t>(invoke(&PythonKernel::workspace_bytes, call));
  } catch (const nb::python_error& failure) {
    throw std::runtime_error(std::string("workspace_bytes raises ") +
                             nb::repr(failure.value()).c_str());
  }
}

class PythonModule {
 public:
  PythonModule(std::vector<PythonKernel> kernels, const std::string& device)
      : kernels_(std::move(kernels)) {
    for (PythonKernel& each : kernels_) {
      entries_.push_back({each.name.c_str(), each.op.c_str(), each.declaration.c_str(),
                          step<&PythonKernel::run>,
                          each.workspace_bytes.is_none() ? nullptr : workspace_bytes,
                          each.setup.is_none() ? nullptr : step<&PythonKernel::setup>,
                          each.plan.is_none() ? nullptr : step<&PythonKernel::plan>, &each});
    }
    module_ = {TIGHTLANE_ABI_VERSION, device.c_str(),
               entries_.data(),       static_cast<std::int32_t>(entries_.size()),
               ops_.data(),           static_cast<std::int32_t>(ops_.size())};
  }

  const TightlaneModule* module() const { return &module_; }

 private:
  std::vector<PythonKernel> kernels_;
  std::vector<TightlaneKernel> entries_;
  std::vector<TightlaneOp> ops_ = python_ops();
  TightlaneModule module_{};
};

int serve(const std::string& library, const std::string& device,
          const std::vector<std::string>& sources, const nb::callable& load) {
  open_worker_library(library);
  std::deque<PythonModule> modules;
  const SourceLoader loader = [&](const std::string& source) {
    const nb::gil_scoped_acquire interpreter;
    try {
      return modules.emplace_back(nb::cast<std::vector<PythonKernel>>(load(source)), device)
          .module();
    } catch (const nb::python_error& failure) {
      throw std::runtime_error(nb::str(failure.value()).c_str());
    }
  };
  const auto serve_with = TIGHTLANE_FROM_WORKER(tightlane_serve);
  const nb::gil_scoped_release others_may_run;
  return serve_with(device, sources, loader);
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<CallView>(module, "Call")
      .def("value", value_of, "name"_a, "arrays"_a, "on_host"_a = false)
      .def_prop_ro(
          "stream",
          [](const CallView& self) { return std::bit_cast<std::uintptr_t>(self.call->stream); })
      .def_prop_ro(
          "state_key",
          [](const CallView& self) { return std::bit_cast<std::uintptr_t>(self.call->state); })
      .def_prop_ro("tuning", [](const CallView& self) { return self.call->tuning; })
      .def_prop_rw(
          "settings", [](const CallView& self) { return std::string(self.call->settings); },
          [](const CallView& self, std::string_view text) {
            // Cut short, it would be no use to a replay, which then goes by `tuning` alone.
            if (text.size() < TIGHTLANE_SETTINGS_BYTES)
              self.call->settings[text.copy(self.call->settings, text.size())] = '\0';
          });
  nb::class_<PythonKernel>(module, "Kernel")
      .def(nb::init<std::string, std::string, std::string, nb::object, nb::object, nb::object,
                    nb::object>(),
           "name"_a, "op"_a, "declaration"_a, "run"_a, "setup"_a.none(), "plan"_a.none(),
           "workspace_bytes"_a.none());
  module.attr("OK") = static_cast<int>(kTightlaneOk);
  module.attr("REFUSED") = static_cast<int>(kTightlaneRefused);
  module.attr("FAILED") = static_cast<int>(kTightlaneFailed);
  module.attr("NOT_RUN") = static_cast<int>(kTightlaneNotRun);
  module.def("serve", serve, "library"_a, "device"_a, "sources"_a, "load"_a);
  module.def("keep_alive", [] { TIGHTLANE_FROM_WORKER(tightlane_keep_alive)(); });
}

}  // namespace tightlane
