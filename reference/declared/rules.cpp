// Holds a call to what its op's declaration says of sizes and contents.
#include <fmt/core.h>

#include <unordered_set>

#include "reference/declared/declared_op.h"
#include "reference/declared/slices.h"
#include "reference/model.h"

namespace tightlane {
namespace {

// A reference addresses elements with 32 bits.
constexpr std::int64_t kMostElements = INT32_MAX;

std::int64_t value_of(const BoundCall& bound, const Formula& formula);

std::int64_t declared_size(const BoundCall& bound, std::string_view name) {
  const int axis = bound.schema().axis_index(name);
  if (axis < 0) return whole_scalar(bound.call(), name).value_or(0);
  const Formula& derived = bound.contract().op->declared->axes[axis].derived;
  return derived.empty() ? bound.size(name) : value_of(bound, derived);
}

std::int64_t value_of(const BoundCall& bound, const Formula& formula) {
  return formula.evaluate([&](std::string_view name) { return declared_size(bound, name); })
      .value_or(0);
}

// A range's upper end only limits what is drawn: models and repeated requests go past it.
std::string broken_size(const BoundCall& bound, const Batch& batch, int index) {
  const Axis& axis = bound.schema().axes[index];
  const DeclaredAxis& declared = bound.contract().op->declared->axes[index];
  std::int64_t size = bound.size(axis.name);
  if (!declared.derived.empty()) {
    // It is 0 if only absent tensors have it.
    if (size == 0 || size == value_of(bound, declared.derived)) return {};
    return fmt::format("an axis that must be {} has length {}", declared.derived.text(), size);
  }
  if (axis.role == AxisRole::kToken) {
    size = INT64_MAX;
    for (const Lane& lane : batch.lanes) size = lane.padded ? size : std::min(size, lane.tokens);
  }
  const bool is_allowed = size >= value_of(bound, declared.sizes.least) &&
                          (axis.role != AxisRole::kFeature || declared.sizes.has_on_its_grid(size));
  return is_allowed ? "" : fmt::format("{} is {}, which is not declared", axis.name, size);
}

class Contents {
 public:
  Contents(const BoundCall& bound, const Parameter& parameter, const DeclaredArgument& rules)
      : rules_(rules),
        least_(parameter.targets.empty() ? value_of(bound, rules.wholes.least) : 0),
        most_(parameter.targets.empty() ? value_of(bound, rules.wholes.most)
                                        : bound.size(parameter.targets) - 1),
        pad_slot_(parameter.role == Role::kSlots ? bound.convention("pad_slot") : "none") {
    if (!rules.sentinel.empty()) sentinel_ = value_of(bound, rules.sentinel);
  }

  bool takes(std::int64_t whole) const {
    return whole >= least_ && whole <= most_ && rules_.wholes.has_on_its_grid(whole) &&
           !is_padding(pad_slot_, whole);
  }

  bool takes(double real, DType dtype) const {
    if (!rules_.reals) return std::isfinite(real);
    const auto held = [&](double end) {
      return dtype == DType::kFloat64 ? end : round_to(format_of(dtype), end);
    };
    return real >= held(rules_.reals->first) && real <= held(rules_.reals->second);
  }

  // Elements must come in their order.
  bool takes(const Tensor& tensor, std::int64_t element) {
    if (is_float(tensor.dtype())) return takes(tensor.real(element), tensor.dtype());
    if (!rules_.is_unique && tensor.rank() > 0 && element % tensor.shape().back() == 0)
      seen_.clear();
    const Code code = tensor.code(element);
    if (code == sentinel_) return true;
    return takes(code) && (!(rules_.is_distinct || rules_.is_unique) || seen_.insert(code).second);
  }

 private:
  const DeclaredArgument& rules_;
  std::int64_t least_;
  std::int64_t most_;
  std::string_view pad_slot_;
  std::optional<std::int64_t> sentinel_;
  std::unordered_set<Code> seen_;
};

std::string broken_contents(const BoundCall& bound, const Batch& batch, const Parameter& parameter,
                            const DeclaredArgument& rules) {
  if (parameter.direction == Direction::kOut) return {};
  if (parameter.role == Role::kOffsets) {
    return batch.tail.tokens == 0 || rules.marks_padding ? "" : "rows follow the last request's";
  }
  if (rules.wholes.empty() && !rules.reals && !rules.is_finite && parameter.targets.empty())
    return {};
  Contents contents(bound, parameter, rules);
  bool holds = true;
  if (parameter.kind == Kind::kInteger) holds = contents.takes(bound->integer(parameter.name));
  if (parameter.kind == Kind::kReal)
    holds = contents.takes(bound->real(parameter.name), DType::kFloat64);
  if (const Tensor* tensor = bound->find_tensor(parameter.name)) {
    const auto check = [&](std::int64_t begin, std::int64_t count) {
      for (std::int64_t element = begin; holds && element < begin + count; ++element)
        holds = contents.takes(*tensor, element);
    };
    if (!divides_among_requests(bound.schema(), parameter)) {
      check(0, tensor->size());
    } else {
      for (const Lane& lane : batch.lanes) {
        if (!lane.padded) for_each_run(slice_of(bound, parameter, lane), check);
      }
    }
  }
  return holds ? ""
               : fmt::format("{} holds a value that its declaration rules out", parameter.name);
}

}  // namespace

std::string broken_output_row(const BoundCall& bound, const Parameter& output,
                              std::span<const double> row) {
  const DeclaredArgument& rules =
      bound.contract().op->declared->arguments[&output - bound.schema().parameters.data()];
  const Contents contents(bound, output, rules);
  std::unordered_set<std::int64_t> seen;
  for (const double real : row) {
    const auto whole = static_cast<std::int64_t>(std::clamp(real, -0x1p62, 0x1p62));
    if (!rules.wholes.empty() && !contents.takes(whole))
      return fmt::format("holds {}, which is outside its declared range", whole);
    if (rules.is_distinct && !seen.insert(whole).second)
      return fmt::format("holds {} twice", whole);
  }
  return {};
}

std::string broken_declaration(const BoundCall& bound) {
  const Schema& schema = bound.schema();
  const DeclaredOp& declared = *bound.contract().op->declared;
  const Batch batch(bound);
  for (int axis = 0; axis < std::ssize(schema.axes); ++axis) {
    if (std::string broken = broken_size(bound, batch, axis); !broken.empty()) return broken;
  }
  for (const Formula& requirement : declared.requirements) {
    if (value_of(bound, requirement) == 0)
      return fmt::format("the op requires `{}`", requirement.text());
  }
  for (std::size_t index = 0; index < schema.parameters.size(); ++index) {
    const Parameter& parameter = schema.parameters[index];
    if (!bound->has(parameter.name)) continue;
    const Tensor* tensor = bound->find_tensor(parameter.name);
    if (tensor != nullptr && tensor->size() > kMostElements)
      return fmt::format("{} has 2^31 elements or more", parameter.name);
    std::string broken = broken_contents(bound, batch, parameter, declared.arguments[index]);
    if (!broken.empty()) return broken;
  }
  return {};
}

bool has_declared_range(const Op& op, std::string_view argument) {
  if (op.declared == nullptr) return false;
  const Parameter* parameter = op.schema.parameter(argument);
  const DeclaredArgument& rules = op.declared->arguments[parameter - op.schema.parameters.data()];
  return (rules.reals || !rules.wholes.empty()) && !divides_among_requests(op.schema, *parameter);
}

Call with_derived_sizes(const BoundCall& before, const Axis& axis, const Selection& kept,
                        Call edited) {
  const DeclaredOp* declared = before.contract().op->declared.get();
  for (std::size_t index = 0; declared != nullptr && index < declared->axes.size(); ++index) {
    const Formula& derived = declared->axes[index].derived;
    const Axis& follower = before.schema().axes[index];
    if (derived.empty() || follower.name == axis.name) continue;
    const BoundCall bound(before.contract(), edited);
    const std::int64_t had = bound.size(follower.name);
    const std::int64_t due = value_of(bound, derived);
    if (due < 1 || due >= had || kept.empty()) continue;
    // A block's scale stays with its block.
    Selection following(due);
    for (std::int64_t position = 0; position < due; ++position) {
      const std::int64_t old =
          kept[position * std::ssize(kept) / due] * had / before.size(axis.name);
      following[position] =
          std::min(position > 0 ? std::max(old, following[position - 1] + 1) : old, had - 1);
    }
    edited = select(bound, follower, following);
  }
  return edited;
}

}  // namespace tightlane
