#include "reference/batch.h"

#include <fmt/core.h>

#include <algorithm>

namespace tightlane {

Batch::Batch(const BoundCall& bound) {
  const Schema& schema = bound.schema();
  const Parameter* offsets = schema.parameter_with(Role::kOffsets);
  const Parameter* block = schema.parameter_with(Role::kBlock);
  const Axis* token_axis = schema.axis_with(AxisRole::kToken);
  const std::int64_t rows = token_axis != nullptr ? bound.size(token_axis->name) : 0;
  const std::int64_t block_size = block != nullptr ? bound->integer(block->name) : 0;
  if (const Axis* request_axis = schema.axis_with(AxisRole::kRequest)) {
    lanes.resize(bound.size(request_axis->name));
  } else {
    lanes.resize(block != nullptr ? rows / block_size : 1);
  }

  const Parameter* slot_parameter = schema.parameter_with(Role::kSlots);
  const Tensor* slots = slot_parameter != nullptr ? &bound->tensor(slot_parameter->name) : nullptr;
  const Tensor* starts = offsets != nullptr ? &bound->tensor(offsets->name) : nullptr;
  const std::string_view pad_slot = bound.convention("pad_slot");
  std::int64_t first = 0;
  for (std::int64_t request = 0; request < std::ssize(lanes); ++request) {
    const std::int64_t end = starts != nullptr ? starts->code(request + 1) : first + block_size;
    lanes[request] = {request, first, end - first,
                      slots != nullptr && is_padding(pad_slot, slots->code(request))};
    first = end;
  }
  tail.first_token = first;
  tail.tokens = rows - first;
}

const Lane& Batch::lane_of_token(std::int64_t token) const {
  const auto found = std::ranges::upper_bound(
      lanes, token, {}, [](const Lane& lane) { return lane.first_token + lane.tokens; });
  return found == lanes.end() ? tail : *found;
}

std::int64_t Batch::padded_requests() const {
  return std::ranges::count(lanes, true, &Lane::padded);
}

Convention pad_slot_convention(std::string name) {
  return {std::move(name), {"negative", "minus_one", "null_block", "nonpositive", "sink", "none"}};
}

Convention pad_output_convention() { return {"pad_output", {"zero", "unwritten", "zero_state"}}; }

Convention query_padding_convention() {
  return {"query_padding", {"collapsed", "uniform", "dummy_request", "any"}};
}

bool is_padding(std::string_view pad_slot, std::int64_t slot) {
  if (slot > 0 || pad_slot == "none") return false;
  if (pad_slot == "negative") return slot < 0;
  return pad_slot == "nonpositive" || slot == pad_sentinel(pad_slot);
}

std::int64_t pad_sentinel(std::string_view pad_slot) {
  return pad_slot == "null_block" || pad_slot == "nonpositive" || pad_slot == "sink" ? 0 : -1;
}

std::string broken_offsets(const BoundCall& bound, std::string_view offsets, std::int64_t count) {
  const Tensor& starts = bound->tensor(offsets);
  if (starts.code(0) != 0) return fmt::format("{} starts at {}, not 0", offsets, starts.code(0));
  for (std::int64_t entry = 1; entry <= count; ++entry) {
    if (starts.code(entry) < starts.code(entry - 1)) {
      return fmt::format("{} decreases at entry {}", offsets, entry);
    }
  }
  return {};
}

std::string broken_packing(const BoundCall& bound) {
  if (const Parameter* block = bound.schema().parameter_with(Role::kBlock)) {
    const std::int64_t size = bound->integer(block->name);
    const std::int64_t rows = bound.size(block->targets);
    if (size < 1 || rows % size != 0) {
      return fmt::format("{} is {}, which does not divide {} rows", block->name, size, rows);
    }
  }
  const Parameter* offsets = bound.schema().parameter_with(Role::kOffsets);
  if (offsets == nullptr) return {};
  const Tensor& starts = bound->tensor(offsets->name);
  const std::int64_t end = starts.code(starts.size() - 1);
  if (end > bound.size(offsets->targets)) {
    return fmt::format("{} ends at {}, past the {} rows", offsets->name, end,
                       bound.size(offsets->targets));
  }
  return broken_offsets(bound, offsets->name, starts.size() - 1);
}

std::string broken_pool_index(const BoundCall& bound) {
  const Schema& schema = bound.schema();
  if (schema.axis_with(AxisRole::kSlot) == nullptr) return {};
  const Batch batch(bound);
  for (const Parameter& pool : schema.parameters) {
    const Axis* axis = schema.leading_axis(pool);
    if (axis == nullptr || axis->role != AxisRole::kSlot || !bound->has(pool.name)) continue;
    const Parameter& index = schema.index_into(*axis);
    const Tensor* entries = bound->find_tensor(index.name);
    std::vector<bool> taken(bound.size(index.targets));
    if (taken.empty() && batch.padded_requests() > 0 &&
        pad_sentinel(bound.convention("pad_slot")) == 0) {
      return fmt::format("{} lacks the entry that padding names", pool.name);
    }
    for (const Lane& lane : batch.lanes) {
      if (lane.padded) continue;
      const std::int64_t entry = entries != nullptr ? entries->code(lane.request) : lane.request;
      if (entry < 0 || entry >= std::ssize(taken) || taken[entry]) {
        return fmt::format("{}[{}] is {}, which is not a free entry of {}", index.name,
                           lane.request, entry, pool.name);
      }
      taken[entry] = true;
    }
  }
  return {};
}

bool has_declared_padding_form(const BoundCall& bound) {
  const std::string_view form = bound.convention("query_padding");
  if (form.empty() || form == "any" || !bound.schema().parameter_with(Role::kOffsets)) return true;
  const Batch batch(bound);
  const auto& lanes = batch.lanes;
  if (!std::ranges::is_sorted(lanes, {}, &Lane::padded)) return false;
  if (form == "collapsed") {
    return std::ranges::none_of(lanes, [](const Lane& lane) { return lane.padded && lane.tokens; });
  }
  if (batch.tail.tokens > 0) return false;
  if (form == "dummy_request") return batch.padded_requests() <= 1;
  return std::ranges::all_of(lanes,
                             [&](const Lane& lane) { return lane.tokens == lanes[0].tokens; });
}

}  // namespace tightlane
