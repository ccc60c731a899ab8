#include "reference/edits.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace tightlane {
namespace {

void append(Selection& selection, const Selection& more) {
  selection.insert(selection.end(), more.begin(), more.end());
}

// `kept` as it falls on an extent such as C+E, of which `axis` is one term.
Selection within_extent(const BoundCall& bound, const Extent& extent, std::int64_t length,
                        const Axis& axis, const Selection& kept) {
  Selection selection;
  std::int64_t begin = 0;
  for (const std::string& term : extent.axes) {
    for (const std::int64_t old : term == axis.name ? kept : positions(0, bound.size(term))) {
      selection.push_back(old == kFresh ? kFresh : begin + old);
    }
    begin += bound.size(term);
  }
  append(selection, positions(begin, length));
  return selection;
}

void set_offsets(Tensor& tensor, const std::vector<double>& starts) {
  store_reals(tensor.dtype(), tensor.mutable_bytes().data(), tensor.size(), starts.data());
}

// `call` has these requests of `original` already, and now gets their entries too.
Call with_ranges_of(const BoundCall& original, const Parameter& ranges, const Selection& requests,
                    const Call& call) {
  const Tensor& old_starts = original->tensor(ranges.name);
  Selection entries;
  std::vector<double> starts{0};
  for (const std::int64_t request : requests) {
    if (request != kFresh)
      append(entries, positions(old_starts.code(request), old_starts.code(request + 1)));
    starts.push_back(static_cast<double>(entries.size()));
  }
  const Axis& axis = original.schema().axis(ranges.targets.front());
  // The spare entries stay, so that a reordered batch still fits its graph.
  append(entries, positions(old_starts.code(old_starts.size() - 1), original.size(axis.name)));
  Call result = select(BoundCall(original.contract(), call), axis, entries);
  set_offsets(result.tensor(ranges.name), starts);
  return result;
}

// An index that named a dropped position becomes -1.
void renumber(const BoundCall& bound, const Parameter& index, const Axis& axis,
              const Selection& kept, Tensor& entries) {
  if (is_float(entries.dtype()) || !entries.has_contents()) return;
  const std::int64_t length = bound.size(axis.name);
  Selection new_position(length, kFresh);
  for (std::int64_t position = 0; position < std::ssize(kept); ++position) {
    if (kept[position] != kFresh) new_position[kept[position]] = position;
  }
  std::int64_t inner = 1;
  for (auto term = index.targets.rbegin(); *term != axis.name; ++term) inner *= bound.size(*term);
  const std::int64_t limit = bound.size(index.targets);
  for (std::int64_t element = 0; element < entries.size(); ++element) {
    const std::int64_t old = entries.code(element);
    if (old < 0 || old >= limit) continue;
    const std::int64_t position = new_position[old / inner % length];
    const std::int64_t outer = old / inner / length;
    entries.set_code(element, position == kFresh
                                  ? -1
                                  : (outer * std::ssize(kept) + position) * inner + old % inner);
  }
}

}  // namespace

Selection positions(std::int64_t begin, std::int64_t end) {
  Selection selection(std::max<std::int64_t>(end - begin, 0));
  std::iota(selection.begin(), selection.end(), begin);
  return selection;
}

Tensor select(const Tensor& tensor, int axis, const Selection& kept) {
  const std::int64_t length = tensor.shape()[axis];
  Shape shape = tensor.shape();
  shape[axis] = std::ranges::count_if(kept, [&](std::int64_t old) { return old < length; });
  Tensor result = tensor.like(tensor.dtype(), shape);
  if (!tensor.has_contents() || result.size() == 0) return result;
  const std::int64_t block = product(std::span(shape).subspan(axis + 1)) * tensor.element_bytes();
  const std::int64_t outer_count = product(std::span(shape).first(axis));
  const std::byte* source = tensor.bytes().data();
  std::byte* target = result.mutable_bytes().data();
  for (std::int64_t outer = 0; outer < outer_count; ++outer) {
    for (const std::int64_t old : kept) {
      if (old >= length) continue;
      if (old != kFresh) std::memcpy(target, source + (outer * length + old) * block, block);
      target += block;
    }
  }
  return result;
}

void assign(Tensor& tensor, int axis, std::int64_t position, const Tensor& part) {
  const std::int64_t block =
      product(std::span(tensor.shape()).subspan(axis + 1)) * tensor.element_bytes();
  for (std::int64_t outer = 0; outer * block < std::ssize(part.bytes()); ++outer) {
    std::memcpy(&tensor.mutable_bytes()[(outer * tensor.shape()[axis] + position) * block],
                &part.bytes()[outer * block], block);
  }
}

Call select(const BoundCall& bound, const Axis& axis, const Selection& kept) {
  Call call = bound.call();
  for (Argument& argument : call.arguments) {
    const Parameter& parameter = *bound.schema().parameter(argument.name);
    const bool aims_at_axis = std::ranges::count(parameter.targets, axis.name) > 0;
    if (aims_at_axis && parameter.role == Role::kCount) {
      auto& count = std::get<std::int64_t>(argument.value);
      const std::int64_t beyond = count - std::clamp<std::int64_t>(count, 0, bound.size(axis.name));
      count = beyond + std::ranges::count_if(kept, [&](std::int64_t old) { return old < count; });
    }
    Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    const auto named = static_cast<int>(parameter.extents.size());
    const int first = parameter.has_any_shape ? tensor->rank() - named : 0;
    for (int position = std::max(first, 0); position < std::min(tensor->rank(), first + named);
         ++position) {
      const Extent& extent = parameter.extents[position - first];
      if (std::ranges::count(extent.axes, axis.name) == 0) continue;
      *tensor = select(*tensor, position,
                       within_extent(bound, extent, tensor->shape()[position], axis, kept));
    }
    if (aims_at_axis && (parameter.role == Role::kIndex || parameter.role == Role::kSlots)) {
      renumber(bound, parameter, axis, kept, *tensor);
    }
  }
  return call;
}

Packing::Packing(const Batch& batch)
    : tail(positions(batch.tail.first_token, batch.tail.first_token + batch.tail.tokens)) {
  for (const Lane& lane : batch.lanes) {
    entries.push_back({lane.request, positions(lane.first_token, lane.first_token + lane.tokens)});
  }
}

Call repack(const BoundCall& bound, const Packing& packing) {
  Selection requests;
  Selection tokens;
  std::vector<double> starts{0};
  for (const Packing::Entry& entry : packing.entries) {
    requests.push_back(entry.request);
    append(tokens, entry.tokens);
    starts.push_back(static_cast<double>(tokens.size()));
  }
  append(tokens, packing.tail);

  const Schema& schema = bound.schema();
  const Axis* request_axis = schema.axis_with(AxisRole::kRequest);
  Call call = request_axis != nullptr ? select(bound, *request_axis, requests) : bound.call();
  if (const Axis* token_axis = schema.axis_with(AxisRole::kToken)) {
    call = select(BoundCall(bound.contract(), call), *token_axis, tokens);
  }
  if (const Parameter* offsets = schema.parameter_with(Role::kOffsets)) {
    set_offsets(call.tensor(offsets->name), starts);
  }
  const Parameter* ranges = schema.parameter_with(Role::kRanges);
  if (ranges != nullptr && call.has(ranges->name))
    call = with_ranges_of(bound, *ranges, requests, call);
  const Parameter* block = schema.parameter_with(Role::kBlock);
  if (block != nullptr && !packing.entries.empty()) {
    call.set(block->name, std::int64_t{std::ssize(packing.entries.front().tokens)});
  }
  return call;
}

Call repeated(const BoundCall& bound, const Lane& lane, std::int64_t count) {
  Packing packing((Batch(bound)));
  packing.entries.assign(count, Packing::Entry(packing.entries[lane.request]));
  packing.tail.clear();
  Call call = repack(bound, packing);
  for (const Parameter& index : bound.schema().parameters) {
    if (index.targets.empty() || bound.schema().axis(index.targets.front()).role != AxisRole::kSlot)
      continue;
    const Axis& outer = bound.schema().axis(index.targets.front());
    if (bound.size(index.targets) == 0) continue;
    // Entry 0 is spared: it may be the null block.
    const std::int64_t inner = bound.size(index.targets) / bound.size(outer.name);
    call = select(BoundCall(bound.contract(), call), outer, Selection(count / inner + 1, 0));
    for (std::int64_t request = 0; call.has(index.name) && request < count; ++request) {
      call.tensor(index.name).set_code(request, request + 1);
    }
  }
  return call;
}

Call with_one_less_padded(const BoundCall& bound) {
  const Batch batch(bound);
  const auto padded = std::ranges::find(batch.lanes, true, &Lane::padded);
  Call call = bound.call();
  if (padded == batch.lanes.end()) return call;
  if (const Parameter* count = live_count_parameter(bound.schema()))
    call.set(count->name, padded->request + 1);
  const Schema& schema = bound.schema();
  for (const Parameter& index : schema.parameters) {
    if (index.role == Role::kLengths && call.has(index.name))
      call.tensor(index.name).set_code(padded->request, 1);
    if (index.role != Role::kSlots && index.role != Role::kIndex) continue;
    for (const std::string& target : index.targets) {
      const BoundCall before(bound.contract(), call);
      Selection grown = positions(0, before.size(target));
      grown.push_back(kFresh);
      call = select(before, schema.axis(target), grown);
    }
    if (!call.has(index.name) || schema.position_of(index, AxisRole::kRequest) != 0) continue;
    const std::int64_t last_entry = BoundCall(bound.contract(), call).size(index.targets) - 1;
    Tensor& entries = call.tensor(index.name);
    const std::int64_t width = entries.size() / std::ssize(batch.lanes);
    entries.fill_code(padded->request * width, width, last_entry);
  }
  // A request with no entries at all stays padding.
  return Batch(BoundCall(bound.contract(), call)).lanes[padded->request].padded ? bound.call()
                                                                                : call;
}

}  // namespace tightlane
