// Makes NumPy take its memory from the worker, which poisons and guards it.
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <Python.h>
#include <numpy/ndarrayobject.h>

#include <algorithm>
#include <cstring>

#include "python/native/bindings.h"
#include "python/native/worker_library.h"

namespace tightlane {
namespace {

namespace nb = nanobind;

void* allocate(void* /*context*/, std::size_t bytes) {
  static const auto kAllocate = TIGHTLANE_FROM_WORKER(tightlane_allocate_on_host);
  return kAllocate(bytes);
}

void* allocate_zeros(void* context, std::size_t count, std::size_t width) {
  void* memory = allocate(context, count * width);
  return memory != nullptr ? std::memset(memory, 0, count * width) : nullptr;
}

void release(void* /*context*/, void* memory, std::size_t /*bytes*/) {
  static const auto kRelease = TIGHTLANE_FROM_WORKER(tightlane_release_on_host);
  kRelease(memory);
}

void* reallocate(void* context, void* old, std::size_t bytes) {
  static const auto kSizeOf = TIGHTLANE_FROM_WORKER(tightlane_size_on_host);
  void* memory = allocate(context, bytes);
  if (memory == nullptr || old == nullptr) return memory;
  std::memcpy(memory, old, std::min(bytes, kSizeOf(old)));
  release(context, old, 0);
  return memory;
}

void guard_numpy() {
  static PyDataMem_Handler handler{
      "tightlane", 1, {nullptr, allocate, allocate_zeros, reallocate, release}};
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  const nb::capsule capsule(&handler, "mem_handler");
  if (!nb::steal(PyDataMem_SetHandler(capsule.ptr())).is_valid()) throw nb::python_error();
}

}  // namespace

void bind_memory(nb::module_& module) { module.def("guard_numpy", guard_numpy); }

}  // namespace tightlane
