// NumPy arrays of tracked numbers. An element is a `Real`, or a double if the array is exact.
#pragma once

#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <nanobind/nanobind.h>
#include <numpy/ndarrayobject.h>

#include <array>
#include <memory>
#include <span>

#include "tightlane/real.h"

namespace tightlane {
namespace {  // NumPy's table of functions is private to each file.

namespace nb = nanobind;
using tracked::Real;

inline PyArrayObject* as_array(nb::handle object) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  if (!PyArray_Check(object.ptr())) throw nb::type_error("a NumPy array is due");
  if (tracked::current == nullptr)
    throw std::runtime_error("tracked numbers exist only while Tightlane runs a reference");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// Plain bytes to NumPy, so it moves them and computes nothing with them.
inline PyArray_Descr* number_dtype() {
  static PyObject* const kDtype =
      nb::module_::import_("numpy").attr("dtype")("V24").release().ptr();
  static_assert(sizeof(Real) == 24);
  return reinterpret_cast<PyArray_Descr*>(kDtype);
}

inline Real number_at(const char* elements, bool is_exact, npy_intp index) {
  return is_exact ? Real::exact(reinterpret_cast<const double*>(elements)[index])
                  : reinterpret_cast<const Real*>(elements)[index];
}

inline bool is_exact(PyArrayObject* array) { return PyArray_TYPE(array) == NPY_DOUBLE; }

// Calls `loop(elements, count)` on dense runs of the broadcast operands, in their order in memory.
// With `result_dtype`, a new array comes last among them, and is returned.
template <typename Loop>
nb::object for_each_run(std::span<PyArrayObject* const> operands, PyArray_Descr* result_dtype,
                        const Loop& loop) {
  constexpr std::size_t kMostArrays = 4;
  const std::size_t inputs = operands.size();
  std::array<PyArrayObject*, kMostArrays> arrays{};
  std::array<PyArray_Descr*, kMostArrays> dtypes{};
  std::array<npy_uint32, kMostArrays> flags{};
  flags.fill(NPY_ITER_READONLY | NPY_ITER_CONTIG);
  flags.at(inputs) = NPY_ITER_WRITEONLY | NPY_ITER_ALLOCATE | NPY_ITER_CONTIG;
  dtypes[inputs] = result_dtype;
  std::ranges::copy(operands, arrays.begin());
  const std::unique_ptr<NpyIter, int (*)(NpyIter*)> iterator(
      NpyIter_MultiNew(
          static_cast<int>(inputs) + (result_dtype != nullptr ? 1 : 0), arrays.data(),
          NPY_ITER_EXTERNAL_LOOP | NPY_ITER_BUFFERED | NPY_ITER_GROWINNER | NPY_ITER_ZEROSIZE_OK,
          NPY_KEEPORDER, NPY_NO_CASTING, flags.data(), dtypes.data()),
      NpyIter_Deallocate);
  if (iterator == nullptr) throw nb::python_error();
  NpyIter* const raw = iterator.get();
  NpyIter_IterNextFunc* const next = NpyIter_GetIterNext(raw, nullptr);
  for (bool more = NpyIter_GetIterSize(raw) > 0; more; more = next(raw) != 0)
    loop(NpyIter_GetDataPtrArray(raw), *NpyIter_GetInnerLoopSizePtr(raw));
  if (result_dtype == nullptr) return nb::none();
  return nb::borrow(reinterpret_cast<PyObject*>(NpyIter_GetOperandArray(raw)[inputs]));
}

}  // namespace
}  // namespace tightlane
