// What a served model fixes of an op's calls: widths, types, options and which arguments there are.
// A kernel that is compiled for these is given many batches for each of a few models.
#pragma once

#include <map>

#include "reference/bound_call.h"

namespace tightlane {

struct Model {
  Call sample;
  DType act = DType::kFloat32;
  // The named choices of the draw that made `sample`.
  std::map<std::string, std::int64_t, std::less<>> sizes;
  std::map<std::string, bool, std::less<>> chances;
};

// Whether the two calls differ only in their batches and scalars.
bool of_one_model(const BoundCall& first, const BoundCall& second);

// Whether the call's axes and its integer and boolean scalars satisfy the formula. A name that the
// call lacks rules nothing out.
bool satisfies(const BoundCall& bound, const Formula& formula);

// The length of an axis that the call has, or else the value of such a scalar.
std::optional<std::int64_t> size_named(const BoundCall& bound, std::string_view name);

// The value of an integer or boolean scalar.
std::optional<std::int64_t> whole_scalar(const Call& call, std::string_view name);

// Gives each output that the kernel always writes in place its input's buffer.
void alias_outputs(Call& call, const Declaration& kernel);

}  // namespace tightlane
