#include "reference/op.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {

const Op& op_named(std::string_view name) {
  std::vector<const Op*> ops = own_ops();
  for (const Op& op : all_ops()) ops.push_back(&op);
  const auto name_of_op = [](const Op* op) -> const std::string& { return op->schema.name; };
  const auto found = std::ranges::find(ops, name, name_of_op);
  if (found != ops.end()) return **found;
  throw Error("`{}` is not an op{}", name, suggestion(name, ops, name_of_op));
}

Contract::Contract(const Op& of_op, const Conventions& chosen, Precision of_kernel)
    : op(&of_op), schema(of_op.schema), conventions(chosen), precision(of_kernel) {
  for (const auto& [name, value] : chosen) {
    const Convention* known = schema.convention(name);
    if (known == nullptr) {
      throw Error("op {} has no convention `{}`{}", schema.name, name,
                  suggestion(name, schema.conventions, &Convention::name));
    }
    if (std::ranges::count(known->values, value) == 0) {
      throw Error("`{}` is not a value of {}{}", value, name, suggestion(value, known->values));
    }
  }
  for (const Convention& known : schema.conventions) {
    const std::string& usual = known.values.front();
    if (conventions.try_emplace(known.name, usual).first->second == usual) continue;
    for (Parameter& parameter : schema.parameters) {
      if (std::ranges::count(known.transposes, parameter.name) > 0) {
        std::swap(parameter.extents.end()[-1], parameter.extents.end()[-2]);
      }
    }
  }
  if (op->arrange != nullptr) op->arrange(*this);
}

std::string_view Contract::convention(std::string_view name) const {
  const auto found = conventions.find(name);
  if (found == conventions.end()) return {};
  return found->second;
}

}  // namespace tightlane
