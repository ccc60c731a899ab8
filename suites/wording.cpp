#include "suites/wording.h"

#include <fmt/format.h>
#include "reference/declared/words.h"

namespace tightlane {
namespace {

constexpr std::int64_t kShownElements = 48;

std::string request_noun(const Schema& schema) {
  const Axis* axis = schema.axis_with(AxisRole::kRequest);
  return axis != nullptr ? axis->noun : "request";
}

// Returns false once it has had to stop.
bool append_elements(std::string& text, const Tensor& tensor, int axis, std::int64_t& element) {
  if (axis == tensor.rank()) {
    text += show_element(tensor.code(element++), tensor.dtype());
    return true;
  }
  text += '[';
  bool whole = true;
  for (std::int64_t index = 0; whole && index < tensor.shape()[axis]; ++index) {
    if (index > 0) text += ", ";
    whole = element < kShownElements;
    if (!whole) text += "...";
    whole = whole && append_elements(text, tensor, axis + 1, element);
  }
  text += ']';
  return whole;
}

}  // namespace

std::string plural(std::int64_t count, std::string_view noun) {
  if (count == 1) return fmt::format("1 {}", noun);
  if (noun.ends_with("ry")) return fmt::format("{} {}ies", count, noun.substr(0, noun.size() - 1));
  return fmt::format("{} {}{}", count, noun, noun.ends_with('s') ? "es" : "s");
}

std::string show_number(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (dtype == DType::kFloat64) return fmt::format("{}", value);
  const auto narrow = static_cast<float>(value);
  return std::isfinite(narrow) && narrow != 0 ? fmt::format("{}", narrow)
                                              : fmt::format("{:.8g}", value);
}

std::string show_element(Code code, DType dtype) {
  return is_float(dtype) ? show_number(decode(dtype, code), dtype) : std::to_string(code);
}

std::string show_code(Code code, DType dtype) {
  if (!is_float(dtype)) return show_element(code, dtype);
  return fmt::format("{}  (0x{:0{}X})", show_element(code, dtype), static_cast<std::uint64_t>(code),
                     2 * format_of(dtype).bytes);
}

std::string axis_noun(const Schema& schema, const Argument& argument, int axis) {
  const auto& extents = schema.parameter(argument.name)->extents;
  const Axis* named = axis < std::ssize(extents) ? schema.sole_axis(extents[axis]) : nullptr;
  if (named != nullptr && named->role != AxisRole::kCapacity) return named->noun;
  return axis > 0 ? "column" : "entry";
}

std::string show_position(const Schema& schema, const Batch* batch, const Argument& argument,
                          std::span<const std::int64_t> position) {
  const Axis* leading = schema.leading_axis(*schema.parameter(argument.name));
  std::vector<std::string> words;
  for (int axis = 0; axis < std::ssize(position); ++axis) {
    std::string noun = axis_noun(schema, argument, axis);
    std::int64_t index = position[axis];
    if (axis == 0 && batch != nullptr && leading != nullptr && leading->role == AxisRole::kToken) {
      const Lane& lane = batch->lane_of_token(index);
      index -= lane.first_token;
      noun = lane.request == kNoRequest ? "pad row"
                                        : fmt::format("request {}, {}", lane.request, noun);
    }
    words.push_back(fmt::format("{} {}", noun, index));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string show_lane(const Schema& schema, const Lane& lane) {
  if (!schema.has_requests()) return {};
  if (lane.request == kNoRequest) return "pad rows";
  return fmt::format("{} {}{}", request_noun(schema), lane.request, lane.padded ? " (padded)" : "");
}

std::string show_type(const Tensor& tensor) {
  std::string text =
      fmt::format("{} [{}]", name_of(tensor.dtype()), fmt::join(tensor.shape(), ", "));
  const Placement& placement = tensor.placement();
  if (!placement.overwrites.empty()) return text + ", in place of " + placement.overwrites;
  if (placement.relocates) {
    text += fmt::format(", its entries {} elements apart in a huge pool", placement.far_stride);
  } else if (!placement.gaps.empty() || !placement.order.empty() || placement.far_stride != 0) {
    Shape strides = tensor.strides();
    if (placement.far_stride != 0) strides[tensor.axis_in_memory(0)] = placement.far_stride;
    text += fmt::format(", strides [{}]", fmt::join(strides, ", "));
  }
  if (placement.offset != 0) text += fmt::format(", offset {}", placement.offset);
  return text;
}

std::string show_values(const Value& value) {
  return std::visit(
      []<typename T>(const T& shown) {
        if constexpr (std::is_same_v<T, Tensor>) {
          std::string text = shown.has_contents() && shown.size() == 0 ? "[]" : "";
          std::int64_t element = 0;
          if (shown.has_contents() && shown.size() > 0) append_elements(text, shown, 0, element);
          return text;
        } else {
          return fmt::format("{}", shown);
        }
      },
      value);
}

std::string show_size(const Contract& contract, const Case& shown, int step) {
  const Schema& schema = contract.schema;
  const BoundCall bound(contract, shown.steps[step].call);
  std::vector<std::string> parts;
  if (shown.steps.size() > 1) parts.push_back(plural(std::ssize(shown.steps), "step"));
  const bool is_valid = validate(bound).standing == Standing::kValid;
  if (is_valid && schema.has_requests()) {
    const Batch batch(bound);
    parts.push_back(plural(std::ssize(batch.lanes), request_noun(schema)));
    if (batch.padded_requests() > 0)
      parts.back() += fmt::format(" ({} padded)", batch.padded_requests());
  }
  for (const Axis& axis : schema.axes) {
    const bool said =
        axis.role == AxisRole::kCapacity || (is_valid && axis.role == AxisRole::kRequest);
    if (said || bound.size(axis.name) == 0) continue;
    // A declared width has only its name, which is a formula if it follows from others.
    if (axis.noun != axis.name) {
      parts.push_back(plural(bound.size(axis.name), axis.noun));
    } else if (is_name(axis.name)) {
      parts.push_back(fmt::format("{} = {}", axis.name, bound.size(axis.name)));
    }
  }
  if (parts.empty()) {
    std::int64_t elements = 0;
    for (const Argument& argument : bound->arguments) {
      if (const Tensor* tensor = argument.tensor()) elements += tensor->size();
    }
    parts.push_back(plural(elements, "element"));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace tightlane
