#include "reference/batch.h"

#include <fmt/core.h>

#include <algorithm>

namespace tightlane {

namespace {

const Tensor* tensor_with(const BoundCall& bound, Role role) {
  const Parameter* parameter = bound.schema().parameter_with(role);
  return parameter != nullptr ? bound->find_tensor(parameter->name) : nullptr;
}

void mark_padding(const BoundCall& bound, std::vector<Lane>& lanes) {
  const Tensor* slots = tensor_with(bound, Role::kSlots);
  const Tensor* lengths = tensor_with(bound, Role::kLengths);
  const Tensor* ranges = tensor_with(bound, Role::kRanges);
  const Parameter* count = live_count_parameter(bound.schema());
  const std::string_view pad_slot = bound.convention("pad_slot");
  for (Lane& lane : lanes) {
    if (slots != nullptr) {
      const std::int64_t width = slots->size() / std::ssize(lanes);
      lane.padded = true;
      for (std::int64_t entry = 0; lane.padded && entry < width; ++entry) {
        lane.padded = is_padding(pad_slot, slots->code(lane.request * width + entry));
      }
    } else if (lengths != nullptr) {
      lane.padded = lengths->code(lane.request) == 0;
    } else if (ranges != nullptr) {
      lane.padded = ranges->code(lane.request) == ranges->code(lane.request + 1);
    } else if (count != nullptr && bound->has(count->name)) {
      lane.padded = lane.request >= bound->integer(count->name);
    }
  }
}

}  // namespace

const Parameter* live_count_parameter(const Schema& schema) {
  const Parameter* count = schema.parameter_with(Role::kCount);
  return count != nullptr && schema.axis(count->targets.front()).role == AxisRole::kRequest
             ? count
             : nullptr;
}

Batch::Batch(const BoundCall& bound) {
  const Schema& schema = bound.schema();
  const Parameter* block = schema.parameter_with(Role::kBlock);
  const Axis* token_axis = schema.axis_with(AxisRole::kToken);
  const std::int64_t rows = token_axis != nullptr ? bound.size(token_axis->name) : 0;
  const std::int64_t block_size = block != nullptr ? bound->integer(block->name) : 0;
  if (const Axis* request_axis = schema.axis_with(AxisRole::kRequest)) {
    lanes.resize(bound.size(request_axis->name));
  } else {
    lanes.resize(block != nullptr ? rows / block_size : 1);
  }

  const Tensor* starts = tensor_with(bound, Role::kOffsets);
  std::int64_t first = 0;
  for (std::int64_t request = 0; request < std::ssize(lanes); ++request) {
    const std::int64_t end = starts != nullptr ? starts->code(request + 1) : first + block_size;
    lanes[request] = {request, first, end - first};
    first = end;
  }
  mark_padding(bound, lanes);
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
  return {std::move(name),
          {"negative", "minus_one", "null_block", "nonpositive", "sink", "none"},
          "Which slots mark padding: those below 0; only -1; only 0; 0 and below; 0, whose entry "
          "padding may overwrite; or none."};
}

Convention pad_output_convention() {
  return {"pad_output",
          {"zero", "unwritten", "zero_state", "unspecified"},
          "Pad rows become zero, keep their bits, are computed from a zero state, or hold anything "
          "(as where a wrapper allocates its result)."};
}

Convention query_padding_convention() {
  return {
      "query_padding",
      {"collapsed", "uniform", "dummy_request", "any"},
      "Padded requests have no rows; all requests have equally many; one padded request has all "
      "the spare rows; or the kernel takes any of these."};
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
  for (const Parameter& offsets : bound.schema().parameters) {
    if ((offsets.role != Role::kOffsets && offsets.role != Role::kRanges) ||
        !bound->has(offsets.name))
      continue;
    const Tensor& starts = bound->tensor(offsets.name);
    const std::int64_t end = starts.code(starts.size() - 1);
    if (end > bound.size(offsets.targets)) {
      return fmt::format("{} ends at {}, past the {} rows", offsets.name, end,
                         bound.size(offsets.targets));
    }
    std::string broken = broken_offsets(bound, offsets.name, starts.size() - 1);
    if (!broken.empty()) return broken;
  }
  return {};
}

std::string broken_pool_index(const BoundCall& bound) {
  const Schema& schema = bound.schema();
  if (schema.axis_with(AxisRole::kSlot) == nullptr) return {};
  const Batch batch(bound);
  for (const Parameter& pool : schema.parameters) {
    const int position = schema.position_of(pool, AxisRole::kSlot);
    if (position < 0 || !bound->has(pool.name)) continue;
    const Parameter& index = schema.index_into(*schema.sole_axis(pool.extents[position]));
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
  // A request that is only marked by its length 0 can be a real one, anywhere.
  const bool is_marked = bound.schema().parameter_with(Role::kSlots) != nullptr;
  if (is_marked && !std::ranges::is_sorted(lanes, {}, &Lane::padded)) return false;
  if (form == "collapsed") {
    return !is_marked ||
           std::ranges::none_of(lanes, [](const Lane& lane) { return lane.padded && lane.tokens; });
  }
  if (batch.tail.tokens > 0) return false;
  if (form == "dummy_request") return !is_marked || batch.padded_requests() <= 1;
  return std::ranges::all_of(lanes,
                             [&](const Lane& lane) { return lane.tokens == lanes[0].tokens; });
}

}  // namespace tightlane
