#include "reference/scenario.h"

#include <algorithm>

namespace tightlane {

Scenario split_of(std::string_view op, std::string name, std::string summary,
                  const std::vector<std::string>& integers) {
  Scenario scenario{
      .op = op_named(op), .check = "split", .members = {std::string(op)}, .roundings = 1};
  Schema& schema = scenario.op.schema;
  schema.name = std::move(name);
  schema.summary = std::move(summary);
  schema.definition = "The result is that of one call of `" + std::string(op) + "`.";
  for (const std::string& integer : integers)
    schema.parameters.push_back(scalar(integer, Kind::kInteger));
  scenario.op.production.clear();
  return scenario;
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
  Tensor result = Tensor::zeros(tensor.dtype(), std::move(shape));
  std::ranges::copy(tensor.bytes().first(result.bytes().size()), result.mutable_bytes().begin());
  return result;
}

Tensor integers(const std::vector<std::int64_t>& values) {
  return Tensor::of(DType::kInt32, {std::ssize(values)}, {values.begin(), values.end()});
}

}  // namespace tightlane
