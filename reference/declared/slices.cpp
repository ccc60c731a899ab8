#include "reference/declared/slices.h"

namespace tightlane {

bool divides_among_requests(const Schema& schema, const Parameter& parameter) {
  return std::ranges::any_of(
      std::array{AxisRole::kRequest, AxisRole::kToken, AxisRole::kSlot},
      [&](AxisRole role) { return schema.position_of(parameter, role) >= 0; });
}

wire::Slice slice_of(const BoundCall& bound, const Parameter& parameter, const Lane& lane) {
  wire::Slice slice{};
  const Tensor* tensor = bound->find_tensor(parameter.name);
  for (int position = 0; tensor != nullptr && position < tensor->rank(); ++position) {
    const std::int64_t stride = product(std::span(tensor->shape()).subspan(position + 1));
    const Axis* axis = bound.schema().sole_axis(parameter.extents[position]);
    const AxisRole role = axis != nullptr ? axis->role : AxisRole::kFeature;
    if (role == AxisRole::kRequest) {
      slice.first += lane.request * stride;
    } else if (role == AxisRole::kSlot) {
      slice.first +=
          bound->tensor(bound.schema().index_into(*axis).name).code(lane.request) * stride;
    } else {
      const bool has_tokens = role == AxisRole::kToken;
      slice.first += has_tokens ? lane.first_token * stride : 0;
      slice.shape.at(slice.rank) = has_tokens ? lane.tokens : tensor->shape()[position];
      slice.strides.at(slice.rank++) = stride;
    }
  }
  return slice;
}

}  // namespace tightlane
