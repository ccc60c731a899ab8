#include "reference/live/pools.h"

#include <algorithm>

namespace tightlane {
namespace {

// The parameters that name entries of `axis`. None unless it is a pool's outermost axis, and is
// always an extent of its own.
std::vector<const Parameter*> indices_into(const Schema& schema, const Axis& axis) {
  if (axis.role != AxisRole::kSlot && axis.role != AxisRole::kPool) return {};
  std::vector<const Parameter*> indices;
  for (const Parameter& parameter : schema.parameters) {
    for (const Extent& extent : parameter.extents) {
      const bool has_it = std::ranges::count(extent.axes, axis.name) > 0;
      const bool is_data = parameter.role == Role::kData && !parameter.has_any_shape;
      if (has_it && (schema.sole_axis(extent) != &axis || !is_data)) return {};
    }
    if (std::ranges::count(parameter.targets, axis.name) == 0) continue;
    const bool is_index = parameter.role == Role::kIndex || parameter.role == Role::kSlots;
    if (!is_index || parameter.targets.front() != axis.name) return {};
    indices.push_back(&parameter);
  }
  return indices;
}

// Calls `visit(name, position)` for each tensor that has the axis.
template <typename Visit>
void for_each_use(const Schema& schema, const Call& call, const Axis& axis, const Visit& visit) {
  for (const Parameter& parameter : schema.parameters) {
    const Tensor* tensor = call.find_tensor(parameter.name);
    const auto extents = std::ssize(parameter.extents);
    for (int position = 0; tensor != nullptr && position < extents; ++position) {
      if (position < tensor->rank() && schema.sole_axis(parameter.extents[position]) == &axis)
        visit(parameter.name, position);
    }
  }
}

void resize(const Schema& schema, Call& call, const Axis& axis, std::int64_t length) {
  for_each_use(schema, call, axis, [&](const std::string& name, int position) {
    Tensor& shell = call.tensor(name);
    Shape shape = shell.shape();
    shape[position] = length;
    shell = shell.like(shell.dtype(), shape);
  });
}

bool is_reused_buffer(const Schema& schema, const Parameter& index) {
  const Axis* last = index.extents.empty() ? nullptr : schema.sole_axis(index.extents.back());
  return last != nullptr && last->role == AxisRole::kCapacity && index.targets.size() == 1 &&
         schema.axis(index.targets[0]).role == AxisRole::kPool;
}

// How many leading entries of a one-row index must name something for the call to be valid.
std::int64_t needed_entries(const Contract& contract, const Call& probe, const std::string& index) {
  const std::int64_t length = probe.tensor(index).size();
  const auto is_enough = [&](std::int64_t count) {
    Call cut = probe;
    cut.tensor(index).fill_code(count, length - count,
                                pad_sentinel(contract.convention("pad_slot")));
    return standing_of(contract, cut) == Standing::kValid;
  };
  std::int64_t least = 0;
  std::int64_t most = length;
  while (least < most) {
    const std::int64_t middle = (least + most) / 2;
    is_enough(middle) ? most = middle : least = middle + 1;
  }
  return most;
}

// The end of each row of a page table is stale, and may name the whole pool. The op's own rules
// say where that end starts, on a probe whose pool has two entries. It then names entry 0.
void clear_stale_entries(const Contract& contract, Call& call, const Parameter& index) {
  const Schema& schema = contract.schema;
  Tensor& entries = call.tensor(index.name);
  if (entries.size() == 0) return;
  Call probe = call;
  resize(schema, probe, schema.axis(index.targets[0]), 2);
  for (std::int64_t entry = 0; entry < entries.size(); ++entry)
    probe.tensor(index.name).set_code(entry, std::min<Code>(entries.code(entry), 1));
  for (const Parameter& parameter : schema.parameters) {
    if (!probe.has(parameter.name) || !is_pool(schema, parameter)) continue;
    Tensor& pool = probe.tensor(parameter.name);
    if (pool.size() == call.tensor(parameter.name).size()) return;  // It is another, and large.
    pool = Tensor::zeros(pool.dtype(), pool.shape());
  }
  const BoundCall bound(contract, probe);
  if (validate(bound).standing != Standing::kValid) return;

  const std::int64_t width = entries.shape().back();
  const bool has_rows = entries.rank() == 2 && schema.position_of(index, AxisRole::kRequest) == 0;
  if (!has_rows && entries.rank() != 1) return;
  const Packing all((Batch(bound)));
  Selection needed;
  for (std::int64_t row = 0; row < entries.size() / width; ++row) {
    Packing one = all;
    if (has_rows) one.entries = {all.entries[row]};
    one.tail.clear();
    needed.push_back(needed_entries(contract, has_rows ? repack(bound, one) : probe, index.name));
  }
  // An op that lets any entry name nothing does not say which ones it reads.
  if (std::ranges::max(needed) == 0) return;
  for (std::int64_t entry = 0; entry < entries.size(); ++entry) {
    if (entry % width >= needed[entry / width] && entries.code(entry) > 0)
      entries.set_code(entry, 0);
  }
}

// In order. Nothing if an entry lies past the end: such an index is not a plain position.
std::optional<Selection> named_entries(const BoundCall& bound, const Axis& axis,
                                       const std::vector<const Parameter*>& indices) {
  const std::int64_t length = bound.size(axis.name);
  Selection kept{0};  // It may be the null block.
  const auto is_given = [&](const Parameter* index) { return bound->has(index->name); };
  if (std::ranges::none_of(indices, is_given)) {
    // Each request then has the entry of its own number.
    const Axis* requests = bound.schema().axis_with(AxisRole::kRequest);
    if (requests == nullptr) return std::nullopt;
    return positions(0, std::min(bound.size(requests->name), length));
  }
  for (const Parameter* index : indices) {
    const Tensor* entries = bound->find_tensor(index->name);
    const std::int64_t limit = bound.size(index->targets);
    for (std::int64_t entry = 0; entries != nullptr && entry < entries->size(); ++entry) {
      const Code named = entries->code(entry);
      if (named >= limit) return std::nullopt;
      if (named > 0) kept.push_back(named / (limit / length));
    }
  }
  std::ranges::sort(kept);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  return kept;
}

void renumber(Tensor& entries, const Selection& kept, std::int64_t inner) {
  for (std::int64_t entry = 0; entry < entries.size(); ++entry) {
    const Code old = entries.code(entry);
    if (old <= 0) continue;
    entries.set_code(
        entry, (std::ranges::lower_bound(kept, old / inner) - kept.begin()) * inner + old % inner);
  }
}

}  // namespace

bool is_pool(const Schema& schema, const Parameter& parameter) {
  return std::ranges::any_of(parameter.extents, [&](const Extent& extent) {
    const Axis* axis = schema.sole_axis(extent);
    return axis != nullptr && !indices_into(schema, *axis).empty();
  });
}

std::map<std::string, Selections> cut_pools(const Contract& contract, Call& call) {
  const Schema& schema = contract.schema;
  std::map<std::string, Selections> selections;
  for (const Axis& axis : schema.axes) {
    const std::vector<const Parameter*> indices = indices_into(schema, axis);
    const std::int64_t length = BoundCall(contract, call).size(axis.name);
    if (indices.empty() || length == 0) continue;
    for (const Parameter* index : indices) {
      if (call.has(index->name) && is_reused_buffer(schema, *index))
        clear_stale_entries(contract, call, *index);
    }
    const BoundCall bound(contract, call);
    const std::optional<Selection> kept = named_entries(bound, axis, indices);
    if (!kept) continue;
    for (const Parameter* index : indices) {
      if (call.has(index->name))
        renumber(call.tensor(index->name), *kept, bound.size(index->targets) / length);
    }
    for_each_use(schema, call, axis, [&](const std::string& name, int position) {
      selections[name].resize(call.tensor(name).rank());
      selections[name][position] = kept;
    });
    resize(schema, call, axis, std::ssize(*kept));
  }
  return selections;
}

}  // namespace tightlane
