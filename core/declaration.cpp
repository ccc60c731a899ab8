#include "core/declaration.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace tightlane {
namespace {

DType act_named(const std::string& name) {
  const auto dtype = dtype_named(name);
  if (!dtype || !is_act(*dtype)) throw Error("`{}` is not float32, bfloat16 or float16", name);
  return *dtype;
}

Zeroed zeroed_named(const std::string& name) {
  if (name == "never") return Zeroed::kNever;
  if (name == "once") return Zeroed::kOnce;
  if (name == "each_call") return Zeroed::kEachCall;
  throw Error("`{}` is not never, once or each_call", name);
}

Precision parse_precision(const nlohmann::json& fields) {
  Precision precision;
  for (const auto& [key, value] : fields.items()) {
    if (key == "accumulator") {
      precision.accumulator = act_named(value);
    } else if (key == "intermediate") {
      precision.intermediate = act_named(value);
    } else {
      throw Error("precision has `accumulator` and `intermediate`, but no `{}`", key);
    }
  }
  return precision;
}

}  // namespace

bool Declaration::takes(std::string_view argument) const {
  return std::ranges::find(arguments, argument) != arguments.end();
}

Declaration parse_declaration(std::string_view json) {
  Declaration declaration;
  const auto fields = nlohmann::json::parse(json);
  for (const auto& [key, value] : fields.items()) {
    if (key == "arguments") {
      value.get_to(declaration.arguments);
    } else if (key == "conventions") {
      value.get_to(declaration.conventions);
    } else if (key == "precision") {
      declaration.precision = parse_precision(value);
    } else if (key == "dtypes") {
      declaration.dtypes.clear();
      for (const auto& name : value) declaration.dtypes.push_back(act_named(name));
      if (declaration.dtypes.empty()) throw Error("`dtypes` is empty");
    } else if (key == "workspace_zeroed") {
      declaration.workspace_zeroed = zeroed_named(value);
    } else if (key == "capturable") {
      value.get_to(declaration.capturable);
    } else if (key == "validates") {
      value.get_to(declaration.validates);
    } else if (key == "deterministic") {
      value.get_to(declaration.deterministic);
    } else if (key == "batch_invariant") {
      value.get_to(declaration.batch_invariant);
    } else {
      throw Error("`{}` is not a field of a declaration", key);
    }
  }
  declaration.deterministic |= declaration.batch_invariant;
  return declaration;
}

}  // namespace tightlane
