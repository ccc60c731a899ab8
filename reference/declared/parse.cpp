// From the text of an op's declaration to its schema.
#include <set>
#include <sstream>

#include "core/error.h"
#include "reference/declared/declared_op.h"
#include "reference/declared/words.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostCopies = 4;  // "2*I" is the two halves I+I, which shrink together.

bool is_range(std::string_view word) {
  return word.find("..") != std::string_view::npos || std::isdigit(word[0]) != 0 || word[0] == '-';
}

// A lone number is a range too.
std::pair<std::string, std::string> ends_of(const std::string& range) {
  const std::size_t dots = range.find("..");
  if (dots == std::string::npos) return {range, range};
  return {range.substr(0, dots), range.substr(dots + 2)};
}

bool is_packed(const Axis& axis) {
  return axis.role == AxisRole::kRequest || axis.role == AxisRole::kToken ||
         axis.role == AxisRole::kSlot;
}

class Parser {
 public:
  Parser(Op& op, DeclaredOp& declared) : op_(op), schema_(op.schema), declared_(declared) {}

  void read_line(Words words) {
    static const std::vector<std::string> kKeywords{"in",   "out",     "inout",
                                                    "axis", "require", "production"};
    const std::string keyword = words.take("a keyword");
    const std::size_t position = position_among(kKeywords, keyword, "how a line starts");
    if (keyword == "axis") return read_axis(words);
    if (keyword == "production") return read_production(words.take_rest("a model's name"));
    if (keyword != "require") return read_argument(static_cast<Direction>(position), words);
    declared_.requirements.push_back(formula(words.take_rest("a formula")));
  }

  void finish() {
    const auto is_input = [](const Parameter& each) { return each.direction == Direction::kIn; };
    if (std::ranges::all_of(schema_.parameters, is_input))
      throw Error("it has no `out` or `inout` argument");
    for (const Axis& axis : schema_.axes) check_use_of(axis);
    for (const Production& shape : op_.production) check_sizes_of(shape);
    if (std::ranges::none_of(declared_.arguments, &DeclaredArgument::marks_padding)) return;
    if (schema_.parameter_with(Role::kSlots) != nullptr) {
      std::erase(schema_.conventions.emplace_back(pad_slot_convention()).values, "sink");
      schema_.conventions.back().meaning =
          "Which indices mark padding: those below 0; only -1; only 0; 0 and below; or none.";
    }
    schema_.conventions.push_back({"pad_output",
                                   {"unspecified", "zero", "unwritten"},
                                   "Pad rows hold anything, become zero, or keep their bits."});
  }

 private:
  std::string new_name(Words& words) const {
    std::string name = words.take("a name");
    if (!is_name(name)) throw Error("`{}` is not a name", name);
    if (name == "act" || name == "workspace" || name == "requests" || dtype_named(name))
      throw Error("the name `{}` is reserved", name);
    if (schema_.axis_index(name) >= 0 || schema_.parameter(name) != nullptr)
      throw Error("`{}` is declared twice", name);
    return name;
  }

  std::vector<std::string> axis_names() const {
    std::vector<std::string> names;
    for (const Axis& axis : schema_.axes) {
      if (is_name(axis.name)) names.push_back(axis.name);
    }
    return names;
  }

  Formula formula(const std::string& text) const {
    if (text.empty()) throw Error("a size or an end of a range is missing");
    Formula parsed(text.starts_with('-') ? "0" + text : text);
    std::vector<std::string> known = axis_names();
    for (const Parameter& each : schema_.parameters) {
      if ((each.kind == Kind::kInteger || each.kind == Kind::kFlag) && !each.is_optional)
        known.push_back(each.name);
    }
    for (const std::string& name : parsed.names())
      position_among(known, name, "a size declared above");
    return parsed;
  }

  WholeRange whole_range(Words& words) const {
    const std::string word = words.take("a range such as 1..64");
    WholeRange range;
    auto [least, most] = ends_of(word);
    if (word.find("..") == std::string::npos) {
      for (const std::string& choice : split(word, '|'))
        range.choices.push_back(whole_number(choice));
      std::ranges::sort(range.choices);
      least = std::to_string(range.choices.front());
      most = std::to_string(range.choices.back());
    }
    range.least = formula(least);
    range.most = formula(most);
    if (words.take_if("step")) range.step = whole_number(words.take("a step"));
    if (range.step < 1) throw Error("a step must be positive");
    const auto unknown = [](std::string_view) { return std::nullopt; };
    const auto first = range.least.evaluate(unknown);
    if (first && range.most.evaluate(unknown).value_or(*first) < *first)
      throw Error("the range {} is empty", word);
    if (range.step > 1 && first.value_or(1) % range.step != 0)
      throw Error("{} does not start at a multiple of its step", word);
    return range;
  }

  void add_derived_axis(const std::string& name, const std::string& text) {
    DeclaredAxis axis{.derived = formula(text)};
    for (const std::string& source : axis.derived.names()) {
      if (schema_.axis_index(source) >= 0 && is_packed(schema_.axis(source)))
        throw Error("{} divides among requests, so no size can be made from it", source);
    }
    schema_.axes.push_back({name, name});
    declared_.axes.push_back(std::move(axis));
  }

  void read_axis(Words& words) {
    static const std::vector<std::string> kRoles{"requests", "tokens", "slots", "pool"};
    static const std::vector<std::string> kNouns{"request", "token", "slot", "entry"};
    const std::string name = new_name(words);
    if (words.take_if("=")) return add_derived_axis(name, words.take_rest("a formula"));
    Axis axis{name, name};
    if (!words.empty() && !is_range(words.peek())) {
      const std::size_t role = position_among(kRoles, words.take("a role"), "an axis's role");
      axis = {name, kNouns[role], static_cast<AxisRole>(role + 1)};
      if (axis.role != AxisRole::kPool && axis.role != AxisRole::kSlot &&
          schema_.axis_with(axis.role) != nullptr)
        throw Error("only one axis can be of {}", kRoles[role]);
    }
    WholeRange sizes = whole_range(words);
    if (!sizes.least.names().empty() || !sizes.most.names().empty())
      throw Error("an axis has a range of numbers; `require` relates sizes");
    if (axis.role != AxisRole::kFeature && (sizes.step > 1 || sizes.choices.size() > 1))
      throw Error("an axis with a role takes a plain range");
    if (sizes.least.evaluate({}) < (axis.may_be_empty ? 0 : 1))
      throw Error("its sizes must start at {} or more", axis.may_be_empty ? 0 : 1);
    if (!words.empty()) throw Error("`{}` follows the range", words.peek());
    schema_.axes.push_back(std::move(axis));
    declared_.axes.push_back({std::move(sizes)});
  }

  Extent extent(std::string text) {
    std::erase(text, ' ');
    const Formula parsed = formula(text);
    const auto is_axis = [&](const std::string& term) { return schema_.axis_index(term) >= 0; };
    const auto is_count = [](const std::string& term) {
      return !term.empty() &&
             std::ranges::all_of(term, [](char each) { return std::isdigit(each); });
    };
    std::vector<std::string> factors = split(text, '*');
    std::ranges::sort(factors);
    if (factors.size() == 2 && is_count(factors[0]) && is_name(factors[1]) && is_axis(factors[1])) {
      const std::int64_t copies = whole_number(factors[0]);
      if (copies >= 1 && copies <= kMostCopies) text = factors[1];
      for (std::int64_t copy = 1; copy < copies && copies <= kMostCopies; ++copy)
        text += "+" + factors[1];
    }
    const auto is_term = [&](const std::string& term) {
      return is_count(term) ? whole_number(term) > 0 : is_name(term) && is_axis(term);
    };
    if (std::ranges::all_of(split(text, '+'), is_term)) return text.c_str();
    // An axis of its own, whose name is the formula.
    const std::string name = is_name(text) ? "(" + text + ")" : text;
    if (!is_axis(name)) add_derived_axis(name, text);
    Extent whole("0");
    whole.text = name;
    whole.axes = {name};
    return whole;
  }

  // Gives whether it holds floats.
  bool read_type(const std::string& word, Parameter& parameter) {
    static const std::vector<std::string> kScalars{"integer", "real", "boolean", "text"};
    const std::size_t bracket = word.find('[');
    if (bracket == std::string::npos || !word.ends_with(']')) {
      if (word == "act" || dtype_named(word))
        throw Error("a tensor needs a shape, as in {}[T, D]", word);
      parameter.kind = static_cast<Kind>(1 + position_among(kScalars, word, "a scalar's type"));
      if (parameter.direction != Direction::kIn) throw Error("only a tensor can be written");
      return parameter.kind == Kind::kReal;
    }
    std::vector<std::string> types{"act"};
    for (const Format& format : kFormats) types.emplace_back(format.name);
    std::erase(types, "float64");  // The reference's own type, so nothing finer could judge it.
    std::set<bool> are_floats;
    for (const std::string& name : split(word.substr(0, bracket), '|')) {
      position_among(types, name, "a dtype of a declared op");
      const std::optional<DType> dtype = dtype_named(name);
      parameter.types = parameter.types | (dtype ? *dtype : kAct);
      are_floats.insert(!dtype || is_float(*dtype));
    }
    if (are_floats.size() > 1) throw Error("it mixes floats and integers");
    const std::string inside = word.substr(bracket + 1, word.size() - bracket - 2);
    for (const std::string& text : split(inside, ',')) {
      if (!inside.empty()) parameter.extents.push_back(extent(text));
    }
    if (parameter.extents.size() > kMaxRank) throw Error("it has over {} axes", kMaxRank);
    return are_floats.contains(true);
  }

  const Parameter& earlier_tensor(Words& words) const {
    std::vector<std::string> names;
    for (const Parameter& each : schema_.parameters) {
      if (each.kind == Kind::kTensor) names.push_back(each.name);
    }
    const std::string name = words.take("an argument");
    position_among(names, name, "a tensor declared above");
    return *schema_.parameter(name);
  }

  void read_option(Words& words, bool holds_floats, Parameter& parameter, DeclaredArgument& rules) {
    const bool has_contents = parameter.direction != Direction::kOut;
    const bool has_values = (has_contents || !holds_floats) && parameter.kind <= Kind::kReal;
    if (has_values && is_range(words.peek())) {
      if (!holds_floats) {
        rules.wholes = whole_range(words);
        return;
      }
      const auto [least, most] = ends_of(words.take("a range"));
      rules.reals = {real_number(least), real_number(most)};
      if (rules.reals->first > rules.reals->second) throw Error("its range is empty");
      return;
    }
    std::vector<std::string> valid{"optional"};
    if (parameter.kind == Kind::kTensor) {
      valid.insert(valid.end(), {"like", has_contents ? "host" : "overwrites"});
      if (!has_contents && !holds_floats) valid.emplace_back("distinct");
      if (has_contents && holds_floats) valid.insert(valid.end(), {"scale", "finite"});
      if (has_contents && !holds_floats)
        valid.insert(valid.end(),
                     {"index", "distinct", "unique", "sentinel", "offsets", "padding"});
    }
    const std::string option = words.take("an option");
    position_among(valid, option, "an option of this argument");
    parameter.is_optional |= option == "optional";
    parameter.is_on_host |= option == "host";
    rules.is_finite |= option == "finite";
    rules.is_distinct |= option == "distinct";
    rules.is_unique |= option == "unique";
    rules.marks_padding |= option == "padding";
    if (option == "like") parameter.type_source = earlier_tensor(words).name;
    if (option == "overwrites") parameter.overwritten = earlier_tensor(words).name;
    if (option == "scale") rules.scale = real_number(words.take("a number"));
    if (option == "sentinel") rules.sentinel = formula(words.take("a number"));
    if (option == "index" || option == "offsets") {
      parameter.role = option == "index" ? Role::kIndex : Role::kOffsets;
      parameter.targets = {words.take("an axis")};
      position_among(axis_names(), parameter.targets[0], "an axis declared above");
    }
  }

  // Whether its one extent is the request axis, followed by `suffix`.
  bool has_shape(const Parameter& parameter, std::string_view suffix) const {
    const Axis* requests = schema_.axis_with(AxisRole::kRequest);
    return requests != nullptr && parameter.extents.size() == 1 &&
           parameter.extents[0].text == requests->name + std::string(suffix);
  }

  void settle_index(Parameter& parameter, DeclaredArgument& rules) {
    const Axis& target = schema_.axis(parameter.targets[0]);
    if (target.role == AxisRole::kRequest || target.role == AxisRole::kToken)
      throw Error("a request cannot index {}, which divides among requests", target.name);
    if (target.role == AxisRole::kSlot) {
      const auto aims_there = [&](const Parameter& each) {
        return each.targets == parameter.targets;
      };
      if (!has_shape(parameter, "") || parameter.is_optional || !rules.sentinel.empty() ||
          std::ranges::any_of(schema_.parameters, aims_there)) {
        throw Error("slots have one required index, with an entry a request; `padding` marks none");
      }
      rules.is_unique = true;
    }
    if (!rules.wholes.empty()) throw Error("an index has the range of its axis, and no other");
    if (rules.is_distinct && !parameter.extents.empty())
      declared_.requirements.emplace_back(parameter.extents.back().text + " <= " + target.name);
    if (rules.marks_padding) parameter.role = Role::kSlots;
  }

  void settle_role(bool holds_floats, Parameter& parameter, DeclaredArgument& rules) {
    if (parameter.role == Role::kOffsets) {
      if (!has_shape(parameter, "+1") || parameter.is_optional ||
          schema_.axis(parameter.targets[0]).role != AxisRole::kToken ||
          schema_.parameter_with(Role::kOffsets) != nullptr) {
        throw Error("one required argument of shape [requests+1] has the offsets of the tokens");
      }
      return;
    }
    for (const Extent& each : parameter.extents) {
      for (const std::string& term : each.axes) {
        if (term != each.text && is_packed(schema_.axis(term)))
          throw Error("{} divides among requests, so it must be a whole axis", term);
      }
    }
    if (rules.marks_padding) {
      if (schema_.position_of(parameter, AxisRole::kRequest) != 0 || parameter.is_optional ||
          schema_.parameter_with(Role::kSlots) || schema_.parameter_with(Role::kLengths) ||
          (parameter.role == Role::kData && parameter.extents.size() > 1)) {
        throw Error("one required index or length for each request can mark padding");
      }
      if (parameter.role == Role::kData) parameter.role = Role::kLengths;
    }
    if (!parameter.targets.empty()) return settle_index(parameter, rules);
    if (parameter.direction != Direction::kOut &&
        (rules.is_distinct || rules.is_unique || !rules.sentinel.empty()))
      throw Error("only an `index` can be distinct or unique, or have a sentinel");
    const bool has_few_values = parameter.kind > Kind::kReal ||
                                parameter.types.names(DType::kBool) ||
                                parameter.types.names(DType::kUInt8);
    if (parameter.kind == Kind::kReal ? !rules.reals
                                      : parameter.direction != Direction::kOut && !holds_floats &&
                                            !has_few_values && rules.wholes.empty()) {
      throw Error("it needs a range, such as 0..8{}",
                  parameter.kind == Kind::kTensor ? ", or `index` and an axis" : "");
    }
  }

  void read_argument(Direction direction, Words& words) {
    Parameter parameter{.name = new_name(words), .direction = direction};
    DeclaredArgument rules;
    const bool holds_floats = read_type(words.take("a type such as act[T, D]"), parameter);
    if (parameter.kind == Kind::kText) {
      parameter.options = split(words.take("a list such as silu|gelu"), '|');
      for (const std::string& option : parameter.options) {
        if (!is_name(option)) throw Error("`{}` is not a name", option);
      }
    }
    while (!words.empty()) read_option(words, holds_floats, parameter, rules);
    settle_role(holds_floats, parameter, rules);
    schema_.parameters.push_back(std::move(parameter));
    declared_.arguments.push_back(std::move(rules));
  }

  void read_production(const std::string& text) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos) throw Error("its form is `production NAME: T=64 D=4096`");
    Production shape{text.substr(0, colon), 1};
    std::vector<std::string> names = axis_names();
    for (const Parameter& each : schema_.parameters) names.push_back(each.name);
    for (Words words(text.substr(colon + 1)); !words.empty();) {
      const std::vector<std::string> sides = split(words.take("a size"), '=');
      position_among(names, sides[0], "declared above");
      const Parameter* parameter = schema_.parameter(sides[0]);
      if (sides.size() != 2 && (parameter == nullptr || parameter->kind == Kind::kInteger ||
                                parameter->kind == Kind::kReal || parameter->kind == Kind::kText))
        throw Error("{} needs one value", sides[0]);
      if (sides.size() != 2) {
        shape.pins.emplace_back(sides[0], 1);
      } else if (parameter != nullptr && parameter->kind != Kind::kInteger) {
        if (parameter->kind == Kind::kReal) real_number(sides[1]);
        shape.pins.emplace_back(sides[0], sides[1]);
      } else {
        const std::int64_t size = shape.pins.emplace_back(sides[0], whole_number(sides[1])).number;
        if (parameter != nullptr) continue;
        if (size < 1) throw Error("{} must be positive", sides[0]);
        if (schema_.axis(sides[0]).role == AxisRole::kRequest) shape.requests = size;
      }
    }
    op_.production.push_back(std::move(shape));
  }

  // Or it would never be drawn, and nobody would know.
  void check_sizes_of(const Production& shape) const {
    const auto pinned = [&](std::string_view name) -> std::optional<std::int64_t> {
      const auto pin = std::ranges::find(shape.pins, name, &Pin::name);
      return pin != shape.pins.end() ? std::optional(pin->number) : std::nullopt;
    };
    for (const Formula& requirement : declared_.requirements) {
      if (!requirement.may_hold(pinned))
        throw Error("the production shape {} breaks `{}`", shape.name, requirement.text());
    }
    for (const Pin& pin : shape.pins) {
      const int axis = schema_.axis_index(pin.name);
      if (axis < 0 || !declared_.axes[axis].derived.empty()) continue;
      const WholeRange& sizes = declared_.axes[axis].sizes;
      if (pin.number < sizes.least.evaluate({}) || !sizes.has_on_its_grid(pin.number))
        throw Error("{} cannot be {}, as in the production shape {}", pin.name, pin.number,
                    shape.name);
    }
  }

  // A call's tensors must tell each size, and which request has what.
  void check_use_of(const Axis& axis) const {
    const auto shows_it = [&](const Parameter& each) {
      const auto is_it = [&](const Extent& one) { return one.axes == std::vector{axis.name}; };
      return std::ranges::any_of(each.extents, is_it) &&
             (!each.is_optional || !declared_.axes[schema_.axis_index(axis.name)].derived.empty());
    };
    const auto aims_at_it = [&](const Parameter& each) {
      return each.targets == std::vector{axis.name};
    };
    if (std::ranges::none_of(schema_.parameters, shows_it))
      throw Error("no required tensor has {} as an axis", axis.name);
    if (is_packed(axis) && axis.role != AxisRole::kRequest &&
        std::ranges::none_of(schema_.parameters, aims_at_it)) {
      throw Error("no argument has `{} {}`", axis.role == AxisRole::kToken ? "offsets" : "index",
                  axis.name);
    }
  }

  Op& op_;
  Schema& schema_;
  DeclaredOp& declared_;
};

}  // namespace

Op parse_op(const std::string& name, const std::string& text, Evaluator evaluate) {
  if (!is_name(name)) throw Error("`{}` cannot be the name of an op", name);
  if (std::ranges::count(all_ops(), name, [](const Op& op) { return op.schema.name; }) > 0)
    throw Error("the catalogue has an op {}, so yours needs another name", name);
  const auto declared = std::make_shared<DeclaredOp>(DeclaredOp{text});
  declared->evaluate = std::move(evaluate);
  Op op{.schema = {.name = name, .summary = "An op that a source declares."},
        .precondition = broken_declaration,
        .reference = judge_as_declared,
        .handles_padding = true,
        .draw = draw_as_declared,
        .declared = declared};
  Parser parser(op, *declared);
  std::string place;
  try {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      line.erase(0, line.find_first_not_of(" \t"));
      place = fmt::format(" at `{}`", line);
      Words words(line.substr(0, line.find('#')));
      if (words.empty()) continue;
      parser.read_line(std::move(words));
      op.schema.definition += "    " + line + "\n";
    }
    place.clear();
    parser.finish();
  } catch (const Error& cause) {
    throw Error("op {} is declared wrongly{}: {}", name, place, cause.what());
  }
  op.schema.definition.insert(0, "It is declared as:\n\n");
  return op;
}

}  // namespace tightlane
