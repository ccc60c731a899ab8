#include "suites/heat_map.h"

#include <algorithm>

#include "suites/comparer.h"
#include "suites/wording.h"

namespace tightlane {
namespace {

constexpr std::int64_t kWindow = 64;

int shown_argument(const Schema& schema, const Call& call, const Mismatch& mismatch) {
  const auto has_elements = [&](int index) {
    return index >= 0 && call.arguments[index].tensor() != nullptr &&
           call.arguments[index].tensor()->size() > 0;
  };
  if (has_elements(mismatch.argument)) return mismatch.argument;
  for (const Parameter& parameter : schema.parameters) {
    const int index = call.index_of(parameter.name);
    if (parameter.direction != Direction::kIn && has_elements(index)) return index;
  }
  return -1;
}

std::int64_t window_start(std::int64_t centre, std::int64_t length) {
  return std::clamp<std::int64_t>(centre - kWindow / 2, 0,
                                  std::max<std::int64_t>(length - kWindow, 0));
}

std::string owner_of(const BoundCall& bound, const Batch& batch, const Ownership& ownership,
                     int argument, std::int64_t row, std::int64_t element) {
  const Schema& schema = bound.schema();
  const Axis* leading = schema.leading_axis(*schema.parameter(bound->arguments[argument].name));
  if (leading == nullptr) return {};
  if (leading->role == AxisRole::kToken) return show_lane(schema, batch.lane_of_token(row));
  if (leading->role == AxisRole::kRequest) return show_lane(schema, batch.lanes[row]);
  if (leading->role != AxisRole::kSlot) return {};
  for (const auto* spans : {&ownership.writes, &ownership.reads}) {
    for (const Span& span : *spans) {
      if (span.argument == argument && span.begin <= element && element < span.end()) {
        return show_lane(schema, batch.lanes.at(span.request));
      }
    }
  }
  return {};
}

}  // namespace

std::optional<HeatMap> heat_map_of(const Kernel& kernel, const Failure& failure) {
  const Mismatch& mismatch = failure.mismatch;
  const Step& step = failure.failing.steps[mismatch.step];
  const int argument = shown_argument(kernel.schema(), step.call, mismatch);
  if (failure.outcome.steps.empty() || argument < 0) return std::nullopt;
  const Argument& shown = step.call.arguments[argument];
  const Tensor& tensor = *shown.tensor();
  const StepOutcome& outcome = failure.outcome.steps[mismatch.step];
  const Observation observation(step, outcome.image);

  const bool has_columns = tensor.rank() > 1;
  HeatMap map{.argument = shown.name, .total_columns = has_columns ? tensor.shape().back() : 1};
  if (has_columns) map.column_axis = axis_noun(kernel.schema(), shown, tensor.rank() - 1);
  const std::int64_t centre =
      argument == mismatch.argument ? std::max<std::int64_t>(mismatch.element, 0) : 0;
  map.total_rows = tensor.size() / map.total_columns;
  map.first_column = window_start(centre % map.total_columns, map.total_columns);
  map.columns = std::min(map.total_columns, kWindow);
  const std::int64_t first_row = window_start(centre / map.total_columns, map.total_rows);
  map.rows.resize(std::min(map.total_rows, kWindow));
  const auto row_start = [&](std::int64_t row) {
    return (first_row + row) * map.total_columns + map.first_column;
  };

  // First as if nothing were owed; the reference then says what is.
  for (std::int64_t row = 0; row < std::ssize(map.rows); ++row) {
    for (std::int64_t element = row_start(row); element < row_start(row) + map.columns; ++element) {
      const Code before = initial_code(step, tensor, element);
      const Code after = load_code(tensor.dtype(), observation.dense(argument), element);
      map.cells.push_back({before == after ? CellState::kUntouched : CellState::kStray,
                           decode(tensor.dtype(), before), decode(tensor.dtype(), after),
                           before == after ? 0 : kInfinity});
    }
  }
  const auto paint = [&](int of, std::int64_t element, const Cell& cell) {
    const std::int64_t row = element / map.total_columns - first_row;
    const std::int64_t column = element % map.total_columns - map.first_column;
    if (of == argument && row >= 0 && row < std::ssize(map.rows) && column >= 0 &&
        column < map.columns) {
      map.cells[row * map.columns + column] = cell;
    }
  };
  const BoundCall bound(kernel.contract, step.call);
  std::optional<Batch> batch;
  Ownership ownership;
  if (validate(bound).standing == Standing::kValid) batch.emplace(bound);
  if (batch && outcome.status != wire::Status::kRefused) {
    Comparer comparer(step, observation, paint);
    ownership = run_reference(bound, &comparer);
  }
  if (mismatch.symptom == Symptom::kDiffers) {
    paint(argument, mismatch.element,
          {CellState::kWrong, mismatch.expected, decode(tensor.dtype(), mismatch.got), kInfinity});
  }

  for (std::int64_t row = 0; row < std::ssize(map.rows); ++row) {
    Shape position = tensor.position_of(row_start(row));
    if (has_columns) position.pop_back();
    map.rows[row].label =
        show_position(kernel.schema(), batch ? &*batch : nullptr, shown, position);
    if (batch && !position.empty()) {
      map.rows[row].owner =
          owner_of(bound, *batch, ownership, argument, position[0], row_start(row));
    }
  }
  return map;
}

}  // namespace tightlane
