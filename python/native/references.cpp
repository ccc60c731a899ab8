// Declares Python's ops, and puts their references behind the C ABI.
#include "python/native/references.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/error.h"
#include "python/native/bindings.h"
#include "python/native/numpy_loops.h"
#include "python/native/worker_library.h"
#include "reference/declared/declared_op.h"

namespace tightlane {
namespace {

std::int32_t run_reference(const TightlaneRequest* request) {
  const nb::gil_scoped_acquire interpreter;
  tracked::current = request;
  const auto [status, message] = nb::cast<std::pair<int, std::string>>(
      nb::module_::import_("tightlane._references")
          .attr("answer")(static_cast<const Op*>(request->context)->schema.name));
  request->message[message.copy(request->message, TIGHTLANE_REFERENCE_MESSAGE_BYTES - 1)] = '\0';
  tracked::current = nullptr;
  return status;
}

// Gives the names of the arguments that its reference is given.
std::vector<std::string> declare_op(const std::string& name, const std::string& text) {
  const auto elsewhere = [name](const BoundCall&, const Questions&) -> std::vector<wire::Answer> {
    throw Error("the reference of op {} runs only while a kernel is checked", name);
  };
  const Schema& schema = add_own_op(parse_op(name, text, elsewhere)).schema;
  std::vector<std::string> names;
  for (const Parameter& parameter : schema.parameters) {
    if (is_given_to_reference(schema, parameter)) names.push_back(parameter.name);
  }
  return names;
}

const TightlanePart& part_at(int index) {
  if (tracked::current == nullptr || index < 0 || index >= tracked::current->part_count)
    throw nb::index_error("an argument has outlived its request");
  return tracked::current->parts[index];
}

nb::object scalar_of(const TightlanePart& part) {
  if (part.kind == kTightlaneTensor) return nb::none();
  if (part.kind == kTightlaneReal) return nb::float_(part.real);
  if (part.kind == kTightlaneText) return nb::str(part.text);
  return part.is_boolean != 0 ? nb::object(nb::bool_(part.integer != 0)) : nb::int_(part.integer);
}

// The fields of `_references.Part`, for each argument of the running request.
nb::list parts() {
  nb::list all;
  for (int index = 0; index < tracked::current->part_count; ++index) {
    const TightlanePart& part = part_at(index);
    all.append(nb::make_tuple(index, part.name, scalar_of(part), part.is_float != 0,
                              part.is_boolean != 0, part.is_output != 0, part.first, part.elements,
                              Shape(part.shape, part.shape + part.rank),
                              Shape(part.strides, part.strides + part.rank)));
  }
  return all;
}

const std::int32_t* as_positions(const char* elements) {
  return reinterpret_cast<const std::int32_t*>(elements);
}

nb::object read(int index, nb::handle positions) {
  const TightlanePart& part = part_at(index);
  const std::array operands{as_array(positions)};
  if (part.is_output != 0) {
    return for_each_run(operands, number_dtype(), [&](char** elements, npy_intp count) {
      tracked::current->read_output(&part, as_positions(elements[0]), count,
                                    reinterpret_cast<Real*>(elements[1]));
    });
  }
  static PyArray_Descr* const kDouble = PyArray_DescrFromType(NPY_DOUBLE);
  return for_each_run(operands, kDouble, [&](char** elements, npy_intp count) {
    tracked::current->read_input(&part, as_positions(elements[0]), count,
                                 reinterpret_cast<double*>(elements[1]));
  });
}

// `numbers` are not of the exact kind.
void write(int index, nb::handle positions, nb::handle numbers) {
  const TightlanePart& part = part_at(index);
  for_each_run(std::array{as_array(positions), as_array(numbers)}, nullptr,
               [&](char** elements, npy_intp count) {
                 tracked::current->write(&part, as_positions(elements[0]), count,
                                         reinterpret_cast<const Real*>(elements[1]));
               });
}

}  // namespace

std::vector<TightlaneOp> python_ops() {
  std::vector<TightlaneOp> ops;
  for (const Op* op : own_ops()) {
    ops.push_back(
        {op->schema.name.c_str(), op->declared->text.c_str(), run_reference, const_cast<Op*>(op)});
  }
  return ops;
}

void bind_references(nb::module_& module) {
  module.attr("REFERENCE_OK") = static_cast<int>(kTightlaneReferenceOk);
  module.attr("REFERENCE_UNDECIDED") = static_cast<int>(kTightlaneReferenceUndecided);
  module.attr("REFERENCE_FAILED") = static_cast<int>(kTightlaneReferenceFailed);
  module.def("declare_op", declare_op);
  module.def("runs_references", [] { return TIGHTLANE_FROM_WORKER(tightlane_runs_references)(); });
  module.def("parts", parts);
  module.def("read", read);
  module.def("write", write);
}

}  // namespace tightlane
