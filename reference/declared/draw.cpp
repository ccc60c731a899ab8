// Draws a call of a declared op.
#include "reference/draw.h"

#include "reference/declared/declared_op.h"
#include "reference/declared/words.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostCpuTokens = 64;       // Of a request of production shape.
constexpr std::int64_t kFarthestSearched = 4096;  // For a size that meets the requirements.
constexpr double kWideRatio = 16;                 // A wider range is drawn evenly in its logarithm.

class Drawer {
 public:
  explicit Drawer(Draw& draw)
      : draw_(draw),
        random_(draw.random()),
        schema_(draw.op().schema),
        declared_(*draw.op().declared) {}

  void draw_all() {
    // Sizes share a budget, and widths matter more than batches.
    for (const bool is_width : {true, false}) {
      for (const Axis& axis : schema_.axes) {
        if ((axis.role == AxisRole::kFeature) == is_width) size_named(axis.name);
      }
    }
    any_magnitude_ = draw_.chance("any magnitude", 12);
    for (const Parameter& parameter : schema_.parameters) {
      if (!draw_.include(parameter.name) || parameter.direction == Direction::kOut) continue;
      if (parameter.kind == Kind::kInteger) size_named(parameter.name);
      if (parameter.kind == Kind::kReal) draw_real(parameter);
      if (parameter.kind == Kind::kTensor && parameter.role != Role::kOffsets) fill(parameter);
    }
  }

 private:
  const DeclaredArgument& rules_of(const Parameter& parameter) const {
    return declared_.arguments[&parameter - schema_.parameters.data()];
  }

  std::int64_t value_of(const Formula& formula) {
    return formula.evaluate([&](std::string_view name) { return size_named(std::string(name)); })
        .value_or(0);
  }

  // Each is drawn when it is first needed. Formulas name only what stands above them.
  std::int64_t size_named(const std::string& name) {
    if (const auto known = sizes_.find(name); known != sizes_.end()) return known->second;
    if (const Parameter* parameter = schema_.parameter(name)) {
      const bool is_flag = parameter->kind == Kind::kFlag;
      const std::int64_t number = is_flag ? draw_.constant(name, draw_.chance(name) ? 1 : 0)
                                          : whole_in(name, rules_of(*parameter).wholes);
      draw_.set(name, is_flag ? Value(number != 0) : Value(number));
      return sizes_[name] = number;
    }
    const std::int64_t size =
        draw_axis(schema_.axis(name), declared_.axes[schema_.axis_index(name)]);
    draw_.set_size(name, size);
    return sizes_[name] = size;
  }

  std::int64_t draw_axis(const Axis& axis, const DeclaredAxis& declared) {
    if (!declared.derived.empty()) return std::max<std::int64_t>(value_of(declared.derived), 0);
    if (axis.role == AxisRole::kFeature) return whole_in(axis.name, declared.sizes);
    const std::int64_t least = value_of(declared.sizes.least);
    const std::int64_t most = value_of(declared.sizes.most);
    if (axis.role == AxisRole::kRequest) return std::max(draw_.requests(most), least);
    if (axis.role == AxisRole::kToken) return pack(axis, least, most);
    std::int64_t size = sizes_[axis.name] = draw_.size(axis.name, least, most);
    for (const Parameter& index : schema_.parameters) {
      if (index.targets != std::vector{axis.name}) continue;
      size = std::max(size, draw_.pool_size(rules_of(index).is_unique ? elements_of(index) : 1));
    }
    return size;
  }

  std::int64_t elements_of(const Parameter& parameter) {
    std::int64_t elements = 1;
    for (const Extent& extent : parameter.extents) {
      std::int64_t length = extent.constant;
      for (const std::string& term : extent.axes) length += size_named(term);
      elements *= length;
    }
    return elements;
  }

  // Gives the number of rows.
  std::int64_t pack(const Axis& axis, std::int64_t least, std::int64_t most) {
    const std::int64_t requests = size_named(schema_.axis_with(AxisRole::kRequest)->name);
    const std::int64_t longest = draw_.length(axis.name, least, most, kMostCpuTokens);
    draw_.pack(requests, std::max<std::int64_t>(longest - least, 0));
    Tensor& starts = *draw_.tensor(schema_.parameter_with(Role::kOffsets)->name);
    for (std::int64_t request = 1; request <= requests; ++request)
      starts.set_code(request, starts.code(request) + request * least);
    return starts.code(requests);
  }

  // A size, or a scalar that is a constant of a model.
  std::int64_t whole_in(const std::string& name, const WholeRange& range) {
    const std::int64_t least = value_of(range.least);
    const std::int64_t most = std::max(value_of(range.most), least);
    const auto names_it = [&](const Formula& each) {
      return std::ranges::count(each.names(), name) > 0;
    };
    const bool is_plain = range.choices.empty() && range.step == 1 && least >= 0 &&
                          std::ranges::none_of(declared_.requirements, names_it);
    if (is_plain || draw_.pin(name) != nullptr) return draw_.size(name, least, most);
    std::int64_t number = any_in(range, least, most);
    if (range.choices.empty() && least >= 0)
      number = range.step * draw_.size("steps of " + name, least / range.step, most / range.step);
    const auto is_allowed = [&](std::int64_t candidate) {
      const auto value = [&](std::string_view other) -> std::optional<std::int64_t> {
        if (other == name) return candidate;
        const auto known = sizes_.find(other);
        return known != sizes_.end() ? std::optional(known->second) : std::nullopt;
      };
      return candidate >= least && candidate <= most && range.has_on_its_grid(candidate) &&
             std::ranges::all_of(declared_.requirements,
                                 [&](const Formula& each) { return each.may_hold(value); });
    };
    for (std::int64_t away = 0; away <= std::min(most - least, kFarthestSearched); ++away) {
      for (const std::int64_t candidate : {number + away, number - away}) {
        if (is_allowed(candidate)) return draw_.constant(name, candidate);
      }
    }
    return draw_.constant(name, number);
  }

  std::int64_t any_in(const WholeRange& range, std::int64_t least, std::int64_t most) {
    if (!range.choices.empty()) return range.choices[random_.below(std::ssize(range.choices))];
    const std::int64_t last = std::max<std::int64_t>(most - least, 0) / range.step;
    const std::int64_t steps =
        random_.one_in(3) ? random_.pick<std::int64_t>({0, last}) : random_.between(0, last);
    return least + steps * range.step;
  }

  double any_in(std::pair<double, double> range) {
    const auto [least, most] = range;
    if (random_.one_in(16)) return random_.pick({least, most});
    if (least <= 0 || most / least <= kWideRatio) return random_.uniform(least, most);
    return std::clamp(std::exp(random_.uniform(std::log(least), std::log(most))), least, most);
  }

  void draw_real(const Parameter& parameter) {
    const Pin* pinned = draw_.pin(parameter.name);
    const auto& range = rules_of(parameter).reals;
    if (!range) return;
    // A kernel's parameter is a float32.
    const double real = pinned != nullptr ? real_number(pinned->text) : any_in(*range);
    auto held = static_cast<float>(real);
    if (held < range->first || held > range->second)
      held = std::nextafter(held, held < real ? INFINITY : -INFINITY);
    draw_.set(parameter.name, held >= range->first && held <= range->second ? held : real);
  }

  void fill(const Parameter& parameter) {
    const DeclaredArgument& rules = rules_of(parameter);
    const std::string& name = parameter.name;
    const DType dtype = draw_.tensor(name)->dtype();
    if (!parameter.targets.empty()) return fill_index(parameter, rules);
    if (rules.reals) return draw_.values(name, [&] { return any_in(*rules.reals); });
    if (!rules.wholes.empty()) {
      const std::int64_t least =
          std::max<std::int64_t>(value_of(rules.wholes.least), rules.marks_padding ? 1 : INT64_MIN);
      const std::int64_t most = value_of(rules.wholes.most);
      return draw_.values(name, [&] { return any_in(rules.wholes, least, most); });
    }
    if (dtype == DType::kUInt8) return draw_.values(name, [&] { return random_.below(256); });
    // A tensor core sums FP8 with few bits. It is exact on small integers, so bounds stay tight.
    if (is_fp8(dtype) && !random_.one_in(16)) {
      const std::int64_t spacing = random_.pick({1, 1, 4, 16});
      return draw_.values(name, [&] {
        return random_.one_in(spacing) ? rules.scale * static_cast<double>(random_.between(-3, 3))
                                       : 0;
      });
    }
    draw_.data(name, rules.scale, any_magnitude_ ? kAllFills : kModerateFills);
  }

  void fill_index(const Parameter& parameter, const DeclaredArgument& rules) {
    Tensor& entries = *draw_.tensor(parameter.name);
    const bool reserves_zero =
        parameter.role == Role::kSlots && is_padding(draw_.convention("pad_slot"), 0);
    const std::int64_t sentinel = value_of(rules.sentinel);
    Selection targets = positions(reserves_zero ? 1 : 0, size_named(parameter.targets[0]));
    if (!rules.sentinel.empty()) std::erase(targets, sentinel);
    random_.shuffle(targets);
    // So many entries in a row differ.
    const std::int64_t group = rules.is_unique                           ? entries.size()
                               : rules.is_distinct && entries.rank() > 0 ? entries.shape().back()
                                                                         : 1;
    // Requests often crowd on a few targets.
    const std::int64_t used =
        random_.one_in(4) ? std::min(group + 1, std::ssize(targets)) : std::ssize(targets);
    const std::int64_t holes = rules.sentinel.empty() ? 0 : random_.pick({0, 0, 0, 1, 1, 4});
    for (std::int64_t element = 0; element < entries.size(); ++element) {
      const std::int64_t turn = element % group;
      if (turn < used) std::swap(targets[turn], targets[random_.between(turn, used - 1)]);
      entries.set_code(element,
                       turn >= used || random_.below(8) < holes ? sentinel : targets[turn]);
    }
  }

  Draw& draw_;
  Random& random_;
  const Schema& schema_;
  const DeclaredOp& declared_;
  std::map<std::string, std::int64_t, std::less<>> sizes_;
  bool any_magnitude_ = false;
};

}  // namespace

void draw_as_declared(Draw& draw) { Drawer(draw).draw_all(); }

}  // namespace tightlane
