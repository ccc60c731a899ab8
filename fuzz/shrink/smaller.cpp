// Passes that take things out of a case.
#include "fuzz/shrink/search.h"
#include "reference/declared/declared_op.h"
#include "reference/model.h"

namespace tightlane {
namespace {

constexpr std::uint8_t kPlainSentinel = 0x7B;  // Finite, so that a stored NaN is told from it.
constexpr std::int64_t kLongestBuffer = 4096;

template <typename T>
void erase_range(std::vector<T>& items, std::int64_t begin, std::int64_t end) {
  const std::int64_t length = std::ssize(items);
  items.erase(items.begin() + std::min(begin, length), items.begin() + std::min(end, length));
}

Selection without(std::int64_t length, std::int64_t begin, std::int64_t end) {
  Selection kept = positions(0, length);
  erase_range(kept, begin, end);
  return kept;
}

void cut_packing(Search& search, std::int64_t (*length)(const Batch&),
                 void (*cut)(Packing&, std::int64_t begin, std::int64_t end)) {
  search.try_ranges(
      [&] {
        return search.has_batch(search.call()) ? length(Batch(search.bind(search.call()))) : 0;
      },
      [&](std::int64_t begin, std::int64_t end) {
        return search.edit_steps([&](Step& step) {
          if (!search.has_batch(step.call)) return;
          const BoundCall bound = search.bind(step.call);
          Packing packing((Batch(bound)));
          cut(packing, begin, end);
          step.call = repack(bound, packing);
        });
      });
}

void shorten(Search& search, const Axis& axis) {
  search.try_ranges([&] { return search.bind(search.call()).size(axis.name); },
                    [&](std::int64_t begin, std::int64_t end) {
                      return search.edit_steps([&](Step& step) {
                        const BoundCall bound = search.bind(step.call);
                        const Selection kept = without(bound.size(axis.name), begin, end);
                        step.call =
                            with_derived_sizes(bound, axis, kept, select(bound, axis, kept));
                      });
                    });
}

// Where one axis is whole groups of another (channels and groups, value heads and key heads),
// neither can shorten alone: drop whole groups, or the same members of every group.
void shorten_grouped(Search& search, const Axis& groups, const Axis& members, bool whole_groups) {
  const auto group_size = [&](const Call& call) -> std::int64_t {
    const BoundCall bound = search.bind(call);
    const std::int64_t count = bound.size(groups.name);
    return count > 1 && bound.size(members.name) % count == 0 ? bound.size(members.name) / count
                                                              : 0;
  };
  const auto group_count = [&](const Call& call) {
    return group_size(call) > 0 ? search.bind(call).size(groups.name) : 0;
  };
  const auto drop = [&](Call& call, std::int64_t begin, std::int64_t end) {
    const std::int64_t size = group_size(call);
    const std::int64_t count = group_count(call);
    if (count == 0) return;
    Selection kept = positions(0, count * size);
    std::erase_if(kept, [&](std::int64_t member) {
      const std::int64_t position = whole_groups ? member / size : member % size;
      return position >= begin && position < end;
    });
    call = select(search.bind(call), members, kept);
    if (whole_groups) call = select(search.bind(call), groups, without(count, begin, end));
  };
  search.try_ranges(
      [&] { return whole_groups ? group_count(search.call()) : group_size(search.call()); },
      [&](std::int64_t begin, std::int64_t end) {
        return search.edit_steps([&](Step& step) { drop(step.call, begin, end); });
      });
}

// An axis whose length no other tensor shares, such as a buffer's spare room.
void shorten_alone(Search& search, const std::string& name, int axis) {
  const auto length = [&](const Call& call) {
    const Tensor* tensor = call.find_tensor(name);
    return tensor != nullptr && axis < tensor->rank() && tensor->size() <= kLongestBuffer
               ? tensor->shape()[axis]
               : 0;
  };
  search.try_ranges([&] { return length(search.call()); },
                    [&](std::int64_t begin, std::int64_t end) {
                      return search.edit_steps([&](Step& step) {
                        if (length(step.call) == 0) return;
                        Call cut = step.call;
                        cut.tensor(name) =
                            select(cut.tensor(name), axis, without(length(cut), begin, end));
                        const Contract& contract = search.kernel().contract;
                        if (search.bind(cut).mismatch().empty() &&
                            standing_of(contract, cut) == standing_of(contract, step.call)) {
                          step.call = std::move(cut);
                        }
                      });
                    });
}

}  // namespace

void drop_steps(Search& search) {
  search.edit_case([&](Case& candidate) {
    candidate.steps = {candidate.steps[search.best().mismatch.step]};
    candidate.steps[0].action = Action::kLaunch;
  });
  search.edit_steps([](Step& step) { step.action = Action::kLaunch; });
  search.try_ranges([&] { return search.step_count(); },
                    [&](std::int64_t begin, std::int64_t end) {
                      return search.edit_case([&](Case& candidate) {
                        erase_range(candidate.steps, begin, end);
                        if (candidate.steps.empty()) return;
                        Action& first = candidate.steps[0].action;
                        first = first == Action::kReplay    ? Action::kCapture
                                : first == Action::kOverlap ? Action::kLate
                                                            : first;
                      });
                    });
}

void drop_placements(Search& search) {
  search.edit_steps([&](Step& step) {
    for (Argument& argument : step.call.arguments) {
      if (Tensor* tensor = argument.tensor()) tensor->place({});
    }
    alias_outputs(step.call, search.kernel().declaration);
  });
}

void drop_options(Search& search) {
  search.edit_steps([](Step& step) { step.schedule = 0; });
  search.edit_steps([](Step& step) { step.workspace = 0; });
  search.edit_steps([](Step& step) { step.dead_fill = kDefaultDeadFill; });
  search.edit_steps([](Step& step) { step.tuning = 0; });
  // In all steps at once: a graph fills the buffers that its call allocates as it was captured.
  search.edit_case([](Case& candidate) {
    for (Step& step : candidate.steps) step.sentinel = kPlainSentinel;
  });
  // Arguments that come together stand together in a schema.
  const auto& parameters = search.kernel().schema().parameters;
  for (auto first = parameters.begin(); first != parameters.end(); ++first) {
    for (auto last = first; last != parameters.end() && last->is_optional; ++last) {
      search.edit_steps([&](Step& step) {
        for (auto dropped = first; dropped <= last; ++dropped) step.call.erase(dropped->name);
      });
    }
  }
}

void drop_requests(Search& search) {
  cut_packing(
      search, [](const Batch& batch) { return std::ssize(batch.lanes); },
      [](Packing& packing, std::int64_t begin, std::int64_t end) {
        erase_range(packing.entries, begin, end);
      });
  // The same rows of every request, which keeps blocks and uniform batches whole.
  cut_packing(
      search, [](const Batch& batch) { return batch.lanes.empty() ? 0 : batch.lanes[0].tokens; },
      [](Packing& packing, std::int64_t begin, std::int64_t end) {
        for (Packing::Entry& entry : packing.entries) erase_range(entry.tokens, begin, end);
      });
  if (search.kernel().schema().parameter_with(Role::kOffsets) != nullptr) {
    cut_packing(
        search, [](const Batch& batch) { return batch.tail.first_token + batch.tail.tokens; },
        [](Packing& packing, std::int64_t begin, std::int64_t end) {
          const auto is_dropped = [&](std::int64_t row) { return row >= begin && row < end; };
          for (Packing::Entry& entry : packing.entries) std::erase_if(entry.tokens, is_dropped);
          std::erase_if(packing.tail, is_dropped);
        });
  }
  // A request that fails just as well when it is live should not make this a finding on padding.
  const auto unpad = [&](Step& step) {
    if (search.has_batch(step.call)) step.call = with_one_less_padded(search.bind(step.call));
  };
  for (auto left = search.padded_requests(search.best().failing); left > 0; --left) {
    if (!search.edit_steps(unpad)) break;
  }
}

void shorten_axes(Search& search) {
  const Search::Recompiling recompiling(search);
  const Schema& schema = search.kernel().schema();
  for (const Axis& axis : schema.axes) {
    const bool is_packed = axis.role == AxisRole::kRequest || axis.role == AxisRole::kToken;
    if (!is_packed || !search.has_batch(search.call())) shorten(search, axis);
  }
  for (const Axis& groups : schema.axes) {
    for (const Axis& members : schema.axes) {
      if (&groups == &members || groups.role != AxisRole::kFeature ||
          members.role != AxisRole::kFeature)
        continue;
      shorten_grouped(search, groups, members, true);
      shorten_grouped(search, groups, members, false);
    }
  }
  for (const Parameter& parameter : schema.parameters) {
    for (int axis = 0; axis < (parameter.has_any_shape ? kMaxRank : 1); ++axis)
      shorten_alone(search, parameter.name, axis);
  }
}

}  // namespace tightlane
