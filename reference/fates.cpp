#include "reference/fates.h"

#include <algorithm>

#include "reference/request.h"

namespace tightlane {
namespace {

void settle_pad_rows(Request& request, std::string_view pad_output) {
  const Schema& schema = request.bound().schema();
  for (const Parameter& parameter : schema.parameters) {
    const bool has_rows =
        schema.position_of(parameter, AxisRole::kToken) == 0 ||
        (!request.is_tail() && schema.position_of(parameter, AxisRole::kRequest) == 0);
    if (parameter.direction == Direction::kOut && has_rows && request.has(parameter.name)) {
      if (pad_output == "zero") request[parameter.name].expect_zero();
      if (pad_output == "unspecified") request[parameter.name].leave_unspecified();
    }
  }
}

// Under `sink`, padding may leave anything in a pool's entry 0.
void release_sink(Request& request) {
  const Schema& schema = request.bound().schema();
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.direction == Direction::kInOut && request.has(parameter.name) &&
        schema.position_of(parameter, AxisRole::kSlot) == 0 &&
        schema.index_into(*schema.leading_axis(parameter)).role == Role::kSlots) {
      request[parameter.name].leave_unspecified();
    }
  }
}

}  // namespace

std::vector<Span> uncovered(const std::vector<Span>& spans, int argument, std::int64_t size) {
  std::vector<Span> covering;
  std::ranges::copy_if(spans, std::back_inserter(covering),
                       [&](const Span& span) { return span.argument == argument; });
  std::ranges::sort(covering, {}, &Span::begin);
  covering.push_back({.begin = size});
  std::vector<Span> holes;
  std::int64_t reached = 0;
  for (const Span& span : covering) {
    if (span.begin > reached) holes.push_back({argument, reached, span.begin - reached});
    reached = std::max(reached, span.end());
  }
  return holes;
}

Ownership run_reference(const BoundCall& bound, Fates* fates) {
  Ownership ownership;
  for (const Role role : {Role::kOffsets, Role::kRanges, Role::kSlots, Role::kLengths}) {
    const Parameter* parameter = bound.schema().parameter_with(role);
    if (parameter != nullptr && bound->has(parameter->name)) {
      ownership.reads.push_back({.argument = bound->index_of(parameter->name),
                                 .count = bound->tensor(parameter->name).size(),
                                 .is_result_bearing = false});
    }
  }
  const Op& op = *bound.contract().op;
  const std::string_view pad_output = op.handles_padding ? "" : bound.convention("pad_output");
  const bool has_sink = bound.convention("pad_slot") == "sink";
  const Batch batch(bound);
  Request request(bound, ownership, fates);
  for (const Lane& lane : batch.lanes) {
    request.enter(lane);
    if (lane.padded && has_sink) release_sink(request);
    if (!lane.padded || pad_output.empty() || pad_output == "zero_state") {
      op.reference(request);
    } else {
      settle_pad_rows(request, pad_output);
    }
  }
  request.enter(batch.tail);
  if (op.handles_padding && batch.tail.tokens > 0) op.reference(request);
  settle_pad_rows(request, pad_output);
  return ownership;
}

}  // namespace tightlane
