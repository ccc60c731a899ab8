#include "reference/live/capture.h"

#include <algorithm>

#include "core/error.h"
#include "core/protocol.h"
#include "reference/live/pools.h"

namespace tightlane {
namespace {

// Dense, if a case cannot describe the layout: the last axis is strided, or elements overlap.
Placement placement_of(const LiveTensor& live, const Tensor& shell) {
  const int rank = shell.rank();
  Placement placement{.offset = static_cast<std::int64_t>(live.address % wire::kAlignment) /
                                shell.element_bytes()};
  if (shell.size() == 0) return {};
  if (rank < 2 || (live.shape.back() > 1 && live.strides.back() != 1)) return placement;
  // An axis of one position has no stride to speak of, and keeps its place.
  Shape order = positions(0, rank);
  Shape moving;
  std::copy_if(order.begin(), order.end() - 1, std::back_inserter(moving),
               [&](std::int64_t axis) { return live.shape[axis] > 1; });
  Shape sorted = moving;
  std::ranges::sort(sorted, std::greater(), [&](auto axis) { return live.strides[axis]; });
  for (std::size_t index = 0; index < moving.size(); ++index) order[moving[index]] = sorted[index];

  Shape gaps(rank);
  std::int64_t inner = live.shape.back();
  for (auto axis = sorted.rbegin(); axis != sorted.rend(); ++axis) {
    const std::int64_t gap = live.strides[*axis] - inner;
    if (gap < 0) return placement;
    // A wide gap holds other layers' pools. A narrow one with the same alignment stands for it.
    const bool is_wide = gap > 8 * inner + 32 * wire::kAlignment;
    gaps[*axis] = is_wide ? wire::kAlignment + gap % wire::kAlignment : gap;
    inner = live.strides[*axis] * live.shape[*axis];
  }
  if (std::ranges::max(gaps) > 0) placement.gaps = gaps;
  if (!std::ranges::is_sorted(order)) placement.order = order;
  return placement;
}

// From a tensor with an extent of this axis alone, such as "D", "B+1" or "D+D".
std::optional<std::int64_t> inferred_size(const BoundCall& bound, const std::string& axis) {
  for (const Argument& given : bound->arguments) {
    const Parameter& parameter = *bound.schema().parameter(given.name);
    const Tensor* tensor = given.tensor();
    if (tensor == nullptr || parameter.has_any_shape) continue;
    for (int at = 0; at < std::min<int>(tensor->rank(), std::ssize(parameter.extents)); ++at) {
      const Extent& extent = parameter.extents[at];
      const auto terms = std::ranges::count(extent.axes, axis);
      if (terms > 0 && terms == std::ssize(extent.axes))
        return std::max<std::int64_t>(tensor->shape()[at] - extent.constant, 0) / terms;
    }
  }
  return std::nullopt;
}

std::optional<Shape> inferred_shape(const BoundCall& bound, const Parameter& output) {
  if (output.has_any_shape) return std::nullopt;
  Shape shape;
  for (const Extent& extent : output.extents) {
    shape.push_back(extent.constant);
    for (const std::string& axis : extent.axes) {
      const std::optional<std::int64_t> size = inferred_size(bound, axis);
      if (!size) return std::nullopt;
      shape.back() += *size;
    }
  }
  return shape;
}

DType inferred_dtype(const BoundCall& bound, const Parameter& output) {
  if (const Tensor* source = bound->find_tensor(output.type_source)) return source->dtype();
  for (const Argument& argument : bound->arguments) {
    const auto* text = std::get_if<std::string>(&argument.value);
    const std::optional<DType> named = text != nullptr ? dtype_named(*text) : std::nullopt;
    if (named && output.types.names(*named)) return *named;
  }
  if (const Tensor* input = bound->find_tensor(output.overwritten)) return input->dtype();
  for (std::size_t index = 0; !output.types.has_act() && index < kFormats.size(); ++index) {
    if (output.types.names(static_cast<DType>(index))) return static_cast<DType>(index);
  }
  return bound.act();
}

void add_outputs(const Contract& contract, const LiveCall& live,
                 const ByArgument<std::string>& aliased, Call& call) {
  for (const Parameter& output : contract.schema.parameters) {
    if (output.direction != Direction::kOut) continue;
    if (!call.has(output.name) && !output.is_optional) {
      const BoundCall bound(contract, call);
      const std::optional<Shape> shape = inferred_shape(bound, output);
      if (!shape) {
        throw Error("the inputs do not give the shape of {0}, so pass a tensor as `{0}`",
                    output.name);
      }
      call.set(output.name, Tensor::output(inferred_dtype(bound, output), *shape));
    }
    const auto own = live.tensors.find(output.name);
    const auto input = live.tensors.find(output.overwritten);
    if (input == live.tensors.end() || !call.has(output.name)) continue;
    const bool is_same = own != live.tensors.end() && own->second.address != 0 &&
                         own->second.address == input->second.address &&
                         own->second.strides == input->second.strides;
    if (is_same || aliased.contains(output.name))
      call.tensor(output.name).place({.overwrites = output.overwritten});
  }
}

void require_within_limit(const Call& call) {
  const auto placed = [](const Argument& argument) {
    const Tensor* tensor = argument.tensor();
    return tensor != nullptr ? tensor->placed_size() * tensor->element_bytes() : 0;
  };
  if (call.placed_bytes() <= kMaxCaseBytes) return;
  const Argument& largest = *std::ranges::max_element(call.arguments, {}, placed);
  throw Error("the call needs {:.1f} GiB, of which {} has {:.1f}, and a case holds at most {} GiB",
              static_cast<double>(call.placed_bytes()) / (1 << 30), largest.name,
              static_cast<double>(placed(largest)) / (1 << 30), kMaxCaseBytes >> 30);
}

}  // namespace

Case capture(const Contract& contract, const LiveCall& live,
             const ByArgument<std::string>& aliased) {
  const Schema& schema = contract.schema;
  Call call = shells_of(schema, live);
  for (const Parameter& parameter : schema.parameters) {
    if (!parameter.is_optional && parameter.direction != Direction::kOut &&
        !call.has(parameter.name))
      throw Error("{} is missing", parameter.name);
  }
  for (const auto& [name, tensor] : live.tensors)
    call.tensor(name).place(placement_of(tensor, call.tensor(name)));
  add_outputs(contract, live, aliased, call);
  if (const BoundCall bound(contract, call); !bound.mismatch().empty())
    throw Error("{}", bound.mismatch());

  std::map<std::string, Selections> kept;
  const auto read = [&](bool pools) {
    Call wanted = call;
    std::erase_if(wanted.arguments, [&](const Argument& argument) {
      return !pools && is_pool(schema, *schema.parameter(argument.name));
    });
    require_within_limit(wanted);
    for (const auto& [name, tensor] : live.tensors) {
      const Parameter& parameter = *schema.parameter(name);
      if (parameter.direction != Direction::kOut && is_pool(schema, parameter) == pools)
        call.set(name, contents_of(tensor, call.tensor(name), kept[name]));
    }
  };
  read(false);
  kept = cut_pools(contract, call);
  read(true);
  if (const Validity validity = validate(BoundCall(contract, call));
      validity.standing != Standing::kValid) {
    throw Error("{}", validity.reason);
  }
  return {.op = schema.name, .conventions = contract.conventions, .steps = {{.call = call}}};
}

}  // namespace tightlane
