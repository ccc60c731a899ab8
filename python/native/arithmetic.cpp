// The tracked arithmetic, over NumPy arrays and under NumPy's names.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "python/native/bindings.h"
#include "python/native/numpy_loops.h"
#include "tightlane/sums.h"

namespace tightlane {
namespace {

using namespace tracked;
using Operands = const std::array<Real, 3>&;

Real is_at_most(const Real& a, const Real& b) { return logical_not(is_less(b, a)); }
Real is_true(const Real& x) { return is_less(0, abs(x)); }

const std::map<std::string_view, Real (*)(Operands)>& functions() {
  static const std::map<std::string_view, Real (*)(Operands)> kFunctions{
      {"constant", [](Operands x) { return Real(x[0].value); }},
      {"positive", [](Operands x) { return x[0]; }},
      {"negative", [](Operands x) { return -x[0]; }},
      {"add", [](Operands x) { return x[0] + x[1]; }},
      {"subtract", [](Operands x) { return x[0] - x[1]; }},
      {"multiply", [](Operands x) { return x[0] * x[1]; }},
      {"divide", [](Operands x) { return x[0] / x[1]; }},
      {"reciprocal", [](Operands x) { return 1 / x[0]; }},
      {"power", [](Operands x) { return pow(x[0], x[1]); }},
      {"square", [](Operands x) { return square(x[0]); }},
      {"sqrt", [](Operands x) { return sqrt(x[0]); }},
      {"absolute", [](Operands x) { return abs(x[0]); }},
      {"maximum", [](Operands x) { return max(x[0], x[1]); }},
      {"minimum", [](Operands x) { return min(x[0], x[1]); }},
      {"floor", [](Operands x) { return floor(x[0]); }},
      {"ceil", [](Operands x) { return ceil(x[0]); }},
      {"rint", [](Operands x) { return rint(x[0]); }},
      {"exp", [](Operands x) { return exp(x[0]); }},
      {"exp2", [](Operands x) { return exp2(x[0]); }},
      {"expm1", [](Operands x) { return expm1(x[0]); }},
      {"log", [](Operands x) { return log(x[0]); }},
      {"log2", [](Operands x) { return log2(x[0]); }},
      {"log1p", [](Operands x) { return log1p(x[0]); }},
      {"tanh", [](Operands x) { return tanh(x[0]); }},
      {"erf", [](Operands x) { return erf(x[0]); }},
      {"sin", [](Operands x) { return sin(x[0]); }},
      {"cos", [](Operands x) { return cos(x[0]); }},
      {"less", [](Operands x) { return is_less(x[0], x[1]); }},
      {"greater", [](Operands x) { return is_less(x[1], x[0]); }},
      {"less_equal", [](Operands x) { return is_at_most(x[0], x[1]); }},
      {"greater_equal", [](Operands x) { return is_at_most(x[1], x[0]); }},
      {"equal", [](Operands x) { return is_equal(x[0], x[1]); }},
      {"not_equal", [](Operands x) { return logical_not(is_equal(x[0], x[1])); }},
      {"isnan", [](Operands x) { return is_nan(x[0]); }},
      {"isfinite", [](Operands x) { return is_finite(x[0]); }},
      {"logical_not", [](Operands x) { return logical_not(is_true(x[0])); }},
      {"logical_and", [](Operands x) { return min(is_true(x[0]), is_true(x[1])); }},
      {"logical_or", [](Operands x) { return max(is_true(x[0]), is_true(x[1])); }},
      {"where", [](Operands x) { return where(x[0], x[1], x[2]); }}};
  return kFunctions;
}

template <typename Function>
nb::object elementwise(const nb::tuple& operands, const Function& function) {
  std::vector<PyArrayObject*> arrays;
  for (const nb::handle operand : operands) arrays.push_back(as_array(operand));
  return for_each_run(arrays, number_dtype(), [&](char** elements, npy_intp count) {
    std::array<Real, 3> numbers;
    for (npy_intp index = 0; index < count; ++index) {
      for (std::size_t operand = 0; operand < arrays.size(); ++operand)
        numbers[operand] = number_at(elements[operand], is_exact(arrays[operand]), index);
      reinterpret_cast<Real*>(elements[arrays.size()])[index] = function(numbers);
    }
  });
}

// It has three axes, of which the last is dense.
class Rows {
 public:
  explicit Rows(nb::handle object) : array_(as_array(object)) {
    if (PyArray_NDIM(array_) != 3 || (size(2) > 1 && PyArray_SIZE(array_) > 0 &&
                                      PyArray_STRIDE(array_, 2) != PyArray_ITEMSIZE(array_)))
      throw nb::value_error("dense rows are due");
  }

  npy_intp size(int axis) const { return PyArray_DIM(array_, axis); }
  Real at(npy_intp group, npy_intp row, npy_intp index) const {
    return number_at(start(group, row), is_exact(array_), index);
  }
  void lend(npy_intp group, npy_intp row, Operand& operand) const {
    if (is_exact(array_)) {
      operand.assign(reinterpret_cast<const double*>(start(group, row)), size(2));
    } else {
      operand.assign(reinterpret_cast<const Real*>(start(group, row)), size(2));
    }
  }

 private:
  const char* start(npy_intp group, npy_intp row) const {
    return static_cast<const char*>(PyArray_GETPTR3(array_, group, row, 0));
  }

  PyArrayObject* array_;
};

std::pair<nb::object, Real*> new_numbers(std::array<npy_intp, 3> shape) {
  Py_INCREF(number_dtype());
  nb::object array = nb::steal(PyArray_Empty(3, shape.data(), number_dtype(), 0));
  if (!array.is_valid()) throw nb::python_error();
  return {array, static_cast<Real*>(PyArray_DATA(as_array(array)))};
}

// Along the last axis, which is left with length 1 except by "cumsum".
nb::object reduce(std::string_view name, nb::handle numbers) {
  const Rows rows(numbers);
  const bool keeps_each = name == "cumsum";
  const bool is_extreme = name == "max";
  auto [array, next] = new_numbers({rows.size(0), rows.size(1), keeps_each ? rows.size(2) : 1});
  for (npy_intp row = 0; row < rows.size(0) * rows.size(1); ++row) {
    Sum sum;
    Real largest = Real::exact(-kInf);
    for (npy_intp index = 0; index < rows.size(2); ++index) {
      const Real term = rows.at(row / rows.size(1), row % rows.size(1), index);
      if (is_extreme) largest = max(largest, term);
      sum.add(term);
      if (keeps_each) *next++ = sum.total();
    }
    if (!keeps_each) *next++ = is_extreme ? largest : name == "mean" ? sum.mean() : sum.total();
  }
  return array;
}

// In each group, every row of `first` with every row of `second`.
nb::object dots(nb::handle first, nb::handle second) {
  const Rows left(first);
  const Rows right(second);
  if (left.size(0) != right.size(0)) throw nb::value_error("the batches of a product differ");
  const auto [array, results] = new_numbers({left.size(0), left.size(1), right.size(1)});
  std::vector<Operand> rows(left.size(1));
  Operand column;
  for (npy_intp group = 0; group < left.size(0); ++group) {
    for (npy_intp row = 0; row < left.size(1); ++row) left.lend(group, row, rows[row]);
    for (npy_intp other = 0; other < right.size(1); ++other) {
      right.lend(group, other, column);
      for (npy_intp row = 0; row < left.size(1); ++row)
        results[(group * left.size(1) + row) * right.size(1) + other] = dot(rows[row], column);
    }
  }
  return array;
}

}  // namespace

void bind_arithmetic(nb::module_& module) {
  module.def("function_names", [] {
    std::vector<std::string_view> names;
    for (const auto& entry : functions()) names.push_back(entry.first);
    return names;
  });
  module.def("apply", [](std::string_view name, const nb::args& operands) {
    return elementwise(operands, functions().at(name));
  });
  module.def("round_to", [](nb::handle numbers, const std::string& dtype, bool is_optional) {
    as_array(numbers);
    return elementwise(nb::make_tuple(numbers), [=, type = type_named(dtype.c_str())](Operands x) {
      return is_optional ? may_round_to_type(x[0], type) : round_to_type(x[0], type);
    });
  });
  module.def("reduce", reduce);
  module.def("dots", dots);
}

}  // namespace tightlane
