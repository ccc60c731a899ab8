#include "reference/draw.h"

#include <algorithm>

#include "reference/batch.h"
#include "reference/edits.h"
#include "reference/steering.h"

namespace tightlane {
namespace {

// Each side of the sizes at which vectors, waves, tiles and blocks end.
constexpr std::array<std::int64_t, 34> kEdges{
    0,  1,  2,  3,   4,   5,   7,   8,   9,   15,  16,  17,  24,   31,   32,   33,   48,
    63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 512, 513, 1023, 1024, 1025, 4096, 4097};
constexpr int kSweptSizes = 7;

// For the product of a case's sizes. Most faults show in small cases, and those are quick.
constexpr std::array<double, 16> kBudgets{16,  16,  32,  64,   64,   64,   128,  256,
                                          256, 512, 512, 1024, 2048, 4096, 8192, 32768};

// A model's own sizes leave its batches this much, and now and then eight times as much.
constexpr double kModelVolume = 1 << 18;
constexpr std::int64_t kMostElements = 1 << 25;  // Of a tensor, outside production shapes.

template <typename List>
auto pick(Choices& choices, const List& list) {
  return list[choices.below(std::ssize(list))];
}

}  // namespace

const int kSweepCases = kSweptSizes * static_cast<int>(kEdges.size());

Call draw_call(const Contract& contract, const Declaration& kernel, Choices& choices,
               const Aim& aim) {
  Draw draw(contract, kernel, choices, aim);
  contract.op->draw(draw);
  return std::move(draw).finish();
}

std::vector<DType> types_for(const Parameter& parameter, const Declaration& kernel, DType act) {
  std::vector<DType> types;
  if (parameter.types.has_act()) types.push_back(act);
  for (std::size_t index = 0; index < kFormats.size(); ++index) {
    const auto candidate = static_cast<DType>(index);
    if (parameter.types.names(candidate)) types.push_back(candidate);
  }
  std::erase_if(types, [&](DType dtype) { return !kernel.allows(parameter.name, dtype, act); });
  return types;
}

Draw::Draw(const Contract& contract, const Declaration& kernel, Choices& choices, const Aim& aim)
    : contract_(contract),
      kernel_(kernel),
      choices_(choices),
      aim_(aim),
      random_(choices.fork()),
      act_(pick(choices, kernel.dtypes)),
      budget_(aim.budget.value_or(pick(choices, kBudgets))),
      sizes_(contract.schema.axes.size()),
      decided_(contract.schema.parameters.size()) {
  const DType usual = pin("float32") != nullptr ? DType::kFloat32 : DType::kBFloat16;
  if (production() && std::ranges::count(kernel.dtypes, usual) > 0) act_ = usual;
  if (aim_.model != nullptr) {
    act_ = aim_.model->act;
    double room = kModelVolume * (choices.one_in(8) ? 8 : 1);
    for (const auto& [name, size] : aim_.model->sizes)
      room /= std::max(static_cast<double>(size), 1.0);
    budget_ = std::min(budget_, std::max(room, 4.0));
  }
  if (aim_.record != nullptr) aim_.record->act = act_;
}

const Pin* Draw::pin(std::string_view name) const {
  if (!production()) return nullptr;
  const auto found = std::ranges::find(aim_.production->pins, name, &Pin::name);
  return found == aim_.production->pins.end() ? nullptr : &*found;
}

Draw::Decided& Draw::decided(std::string_view name) {
  return decided_.at(contract_.schema.parameter(name) - contract_.schema.parameters.data());
}

std::int64_t Draw::edge_size(std::string_view name, std::int64_t least, std::int64_t most) {
  const std::int64_t way = choices_.below(32);
  const std::int64_t number = choices_.below(4096);
  if (way == 31) return least;
  least = std::min(std::max<std::int64_t>(least, 1), most);
  if (const auto& models = contract_.op->production;
      way >= 27 && !models.empty() && (!aim_.budget || aim_.record != nullptr)) {
    // Kernels have paths of their own for the sizes that models use.
    for (const Pin& used : models[number % std::ssize(models)].pins) {
      if (used.name == name && used.number >= least && used.number <= most) return used.number;
    }
  }
  // Past the budget sizes still vary, but less the further past it the case is.
  const std::int64_t spare = budget_ > 0.25 ? 3 : budget_ > 1.0 / 64 || name == "requests" ? 1 : 0;
  most = std::min(most, std::max(least + spare, static_cast<std::int64_t>(budget_)));
  const std::int64_t power = std::int64_t{1} << number % std::bit_width(std::uint64_t(most) | 1);
  std::int64_t size = least + number % (most - least + 1);
  if (way < 11) {
    size = least + number % 4;
  } else if (way < 17) {
    size = power;
  } else if (way < 21) {
    size = power + (way % 2 == 0 ? 1 : -1);
  } else if (way < 24 && size >= 8) {
    size -= size % 8;
  }
  return std::clamp(size, least, most);
}

std::optional<std::int64_t> Draw::settled_size(std::string_view name) const {
  if (const auto fixed = whole_scalar(kernel_.fixed, name)) return fixed;
  if (aim_.model == nullptr) return std::nullopt;
  const auto found = aim_.model->sizes.find(name);
  return found != aim_.model->sizes.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t Draw::allowed_size(std::string_view name, std::int64_t size, std::int64_t least,
                                std::int64_t most) {
  const Schema& schema = contract_.schema;
  const Axis* requests = schema.axis_with(AxisRole::kRequest);
  if (name == "requests" && requests != nullptr) name = requests->name;
  const std::array formulas{&kernel_.sizes, aim_.is_deployed ? &kernel_.deploy : &kernel_.sizes};
  const auto is_allowed = [&](std::int64_t candidate) {
    const auto value_of = [&](std::string_view other) {
      if (other == name) return std::optional(candidate);
      const int axis = schema.axis_index(other);
      return axis >= 0 ? sizes_[axis]
                       : whole_scalar(kernel_.fixed.has(other) ? kernel_.fixed : call_, other);
    };
    return formulas[0]->may_hold(value_of) && formulas[1]->may_hold(value_of);
  };
  for (const Formula* formula : formulas) {
    if (formula->empty()) continue;
    // The formula may be about a product of this size and others.
    if (aim_.takes_hints && !(requests != nullptr && name == requests->name) && random_.one_in(3)) {
      const std::vector<std::int64_t> hints = telling_sizes(*formula);
      const std::int64_t hint = hints[random_.below(std::ssize(hints))];
      if (hint >= least && hint <= most) size = hint;
    }
    if (std::ranges::count(formula->names(), name) > 0)
      size = steer(size, least, most, *formula, is_allowed, random_);
  }
  return size;
}

std::int64_t Draw::any_size(std::string_view name, std::int64_t least, std::int64_t most,
                            bool is_constant) {
  std::int64_t size = edge_size(name, least, most);
  const std::optional<std::int64_t> settled = settled_size(name);
  if (aim_.sweep >= 0 && !settled && aim_.sweep % kSweptSizes == sizes_drawn_++) {
    const std::int64_t edge = kEdges.at(aim_.sweep / kSweptSizes);
    if (edge >= least && edge <= most) size = edge;
  }
  if (aim_.record != nullptr && !is_constant) size = std::min(size, least + 2);  // Only a sample.
  const std::int64_t unsteered = size;
  const Pin* pinned = pin(name);
  size = settled             ? *settled
         : pinned != nullptr ? pinned->number
                             : allowed_size(name, size, least, most);
  if (aim_.record != nullptr && is_constant) aim_.record->sizes.emplace(name, size);
  if (aim_.model == nullptr || !settled)
    budget_ /=
        std::max(static_cast<double>(pinned != nullptr ? size : std::min(size, unsteered)), 1.0);
  // A width that the kernel demands must leave room for a batch.
  room_ /= std::max(static_cast<double>(size), 1.0);
  if (size > unsteered && pinned == nullptr && aim_.model == nullptr)
    budget_ = std::min(budget_, room_);
  if (contract_.schema.axis_index(name) >= 0) set_size(name, size);
  return size;
}

std::int64_t Draw::size(std::string_view name, std::int64_t least, std::int64_t most) {
  const int axis = contract_.schema.axis_index(name);
  return any_size(name, least, most,
                  axis < 0 || (contract_.schema.axes[axis].role == AxisRole::kFeature &&
                               !contract_.schema.axes[axis].follows_batch));
}

std::int64_t Draw::constant(std::string_view name, std::int64_t chosen) {
  const std::optional<std::int64_t> settled = settled_size(name);
  const std::int64_t size =
      settled        ? *settled
      : production() ? chosen
                     : allowed_size(name, chosen, std::min<std::int64_t>(chosen, 1), chosen);
  if (aim_.record != nullptr) aim_.record->sizes.emplace(name, size);
  if (contract_.schema.axis_index(name) >= 0) set_size(name, size);
  return size;
}

std::int64_t Draw::requests(std::int64_t most) {
  const std::int64_t count = production() ? aim_.requests : any_size("requests", 0, most, false);
  if (const Axis* axis = contract_.schema.axis_with(AxisRole::kRequest))
    set_size(axis->name, count);
  return count;
}

std::int64_t Draw::length(std::string_view name, std::int64_t least, std::int64_t most,
                          std::int64_t on_cpu) {
  const int axis = contract_.schema.axis_index(name);
  const std::int64_t drawn =
      axis >= 0 ? size(name, least, most) : any_size(name, least, most, false);
  const std::int64_t kept = aim_.is_cut ? std::min(drawn, on_cpu) : drawn;
  if (axis >= 0) set_size(name, kept);
  return kept;
}

void Draw::set_size(std::string_view axis, std::int64_t size) {
  sizes_.at(contract_.schema.axis_index(axis)) = size;
}

std::int64_t Draw::pool_size(std::int64_t needed) {
  const bool reserves_zero = pad_sentinel(convention("pad_slot")) == 0;
  return needed + (reserves_zero ? 1 : 0) + std::max<std::int64_t>(choices_.below(5) - 1, 0);
}

bool Draw::chance(std::string_view name, std::int64_t one_in) {
  if (production()) return pin(name) != nullptr;
  bool happens = choices_.one_in(one_in);
  if (aim_.model != nullptr && random_.uniform(0, 1) < aim_.kept_chances) {
    const auto found = aim_.model->chances.find(name);
    if (found != aim_.model->chances.end()) happens = found->second;
  }
  if (aim_.record != nullptr) aim_.record->chances.emplace(name, happens);
  return happens;
}

bool Draw::include(std::string_view name, std::int64_t one_in) {
  std::optional<bool>& included = decided(name).included;
  if (!included) {
    included = !contract_.schema.parameter(name)->is_optional || kernel_.needs(name) ||
               (aim_.model != nullptr ? aim_.model->sample.has(name)
                                      : takes(name) && chance(name, one_in));
  }
  return *included;
}

void Draw::set_included(std::string_view name, bool included) {
  decided(name).included = included && takes(name);
}

const std::string& Draw::option(std::string_view name) {
  const auto& options = contract_.schema.parameter(name)->options;
  const Pin* pinned = pin(name);
  set(name, pinned != nullptr ? pinned->text : production() ? options[0] : pick(choices_, options));
  if (aim_.model != nullptr && aim_.model->sample.has(name))
    set(name, aim_.model->sample.value(name));
  if (kernel_.fixed.has(name)) set(name, kernel_.fixed.value(name));
  return call_.text(name);
}

void Draw::set_type(std::string_view name, DType dtype) { decided(name).dtype = dtype; }

void Draw::omit_last_axis(std::string_view name) { decided(name).lacks_last_axis = true; }

DType Draw::type_of(const Parameter& parameter) {
  if (!parameter.type_source.empty()) {
    return type_of(*contract_.schema.parameter(parameter.type_source));
  }
  std::optional<DType>& dtype = decided(parameter.name).dtype;
  if (dtype) return *dtype;
  std::vector<DType> allowed = types_for(parameter, kernel_, act_);
  if (allowed.empty()) allowed = types_for(parameter, {}, act_);  // It is then not admitted.
  if (const Pin* pinned = pin(parameter.name)) dtype = dtype_named(pinned->text);
  if (dtype && std::ranges::count(allowed, *dtype) == 0 && !kernel_.types.empty()) dtype.reset();
  if (aim_.model != nullptr && aim_.model->sample.has(parameter.name))
    dtype = aim_.model->sample.tensor(parameter.name).dtype();
  if (!dtype) dtype = production() || allowed.size() == 1 ? allowed[0] : pick(choices_, allowed);
  return *dtype;
}

Tensor* Draw::tensor(std::string_view name) {
  if (!include(name)) return nullptr;
  if (!call_.has(name)) {
    const Parameter& parameter = *contract_.schema.parameter(name);
    Shape shape;
    for (const Extent& extent : parameter.extents) {
      shape.push_back(extent.constant);
      for (const auto& axis : extent.axes)
        shape.back() += sizes_[contract_.schema.axis_index(axis)].value_or(0);
    }
    if (decided(name).lacks_last_axis) shape.pop_back();
    const bool is_steered = !kernel_.sizes.empty() || aim_.is_deployed || aim_.model != nullptr;
    if (is_steered && !production() && product(shape) > kMostElements) throw Oversized();
    const auto make = parameter.direction == Direction::kOut ? Tensor::output : Tensor::zeros;
    set(name, make(type_of(parameter), std::move(shape)));
  }
  return &call_.tensor(name);
}

void Draw::data(std::string_view name, double scale, int fills) {
  Tensor* made = tensor(name);
  if (made == nullptr) return;
  // Two extra draws give the bell: it is what most inputs look like.
  const std::int64_t style =
      production() ? 0 : std::max<std::int64_t>(choices_.below(fills + 2) - 2, 0);
  fill(*made, static_cast<Fill>(style), scale, random_);
}

void Draw::values(std::string_view name, const std::function<double()>& next) {
  if (Tensor* made = tensor(name)) fill(*made, next);
}

void Draw::pack(std::int64_t requests, std::int64_t longest) {
  const Parameter& offsets = *contract_.schema.parameter_with(Role::kOffsets);
  const bool uniform =
      production() || convention("query_padding") == "uniform" || choices_.one_in(4);
  const bool skewed = choices_.one_in(4);
  std::vector<double> starts{0};
  for (std::int64_t request = 0; request < requests; ++request) {
    std::int64_t length = longest;
    if (!uniform && !random_.one_in(skewed ? requests : 3)) {
      length = random_.between(0, skewed ? std::min<std::int64_t>(longest, 1) : longest);
    }
    starts.push_back(starts.back() + static_cast<double>(length));
  }
  // Rows past the end are padding if the op writes any, and else just dead.
  const bool has_tail = convention("pad_output").empty() && chance("dead rows", 4);
  set_size(offsets.targets.front(),
           static_cast<std::int64_t>(starts.back()) + (has_tail ? random_.between(1, 4) : 0));
  set(offsets.name, Tensor::of(type_of(offsets), {requests + 1}, starts));
}

void Draw::distinct_entries(std::string_view name) {
  if (!include(name)) return;
  const Parameter& index = *contract_.schema.parameter(name);
  std::int64_t pool = 1;
  for (const auto& axis : index.targets)
    pool *= sizes_[contract_.schema.axis_index(axis)].value_or(0);
  const bool skips_zero = index.role == Role::kSlots && is_padding(convention("pad_slot"), 0);
  Selection entries = positions(skips_zero ? 1 : 0, pool);
  random_.shuffle(entries);
  Tensor& made = *tensor(index.name);
  for (std::int64_t element = 0; element < made.size(); ++element) {
    made.set_code(element, entries.at(element));
  }
}

Call Draw::finish() && {
  Call ordered;
  for (const Parameter& parameter : contract_.schema.parameters) {
    const std::string& name = parameter.name;
    if (kernel_.fixed.has(name)) set(name, kernel_.fixed.value(name));
    if (!call_.has(name)) {
      // Only the op knows what number would do.
      const bool is_number = parameter.kind == Kind::kInteger || parameter.kind == Kind::kReal;
      if (is_number || !include(name)) continue;
      if (parameter.kind == Kind::kText) {
        option(name);
      } else if (parameter.kind == Kind::kFlag) {
        set(name, chance(name));
      } else if (parameter.direction == Direction::kOut) {
        tensor(name);
      } else if (parameter.role == Role::kIndex || parameter.role == Role::kSlots) {
        distinct_entries(name);
      } else {
        // What a pool held before is rarely read, and then only as ordinary values.
        data(name, 1, parameter.direction == Direction::kInOut ? 1 : kAllFills);
      }
    }
    ordered.arguments.push_back({name, std::move(call_.arguments[call_.index_of(name)].value)});
  }
  alias_outputs(ordered, kernel_);
  return ordered;
}

}  // namespace tightlane
