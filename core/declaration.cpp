#include "core/declaration.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kLargestAlignment = 256;

template <typename Target>
struct Field {
  std::string_view name;
  void (*read)(const Json&, Target&);
};

template <typename Target>
void read_fields(const Json& object, const std::vector<Field<Target>>& fields, Target& target) {
  if (!object.is_object()) throw Error("{} is not an object", object.dump());
  for (const auto& [name, value] : object.items()) {
    const auto field = std::ranges::find(fields, name, &Field<Target>::name);
    if (field == fields.end())
      throw Error("`{}` is not a field{}", name, suggestion(name, fields, &Field<Target>::name));
    try {
      field->read(value, target);
    } catch (const Json::exception&) {
      throw Error("`{}` cannot be {}", name, value.dump());
    }
  }
}

template <auto kMember>
void read_plain(const Json& value, Declaration& declaration) {
  value.get_to(declaration.*kMember);
}

DType type_named(const std::string& name) {
  const auto dtype = dtype_named(name);
  if (!dtype) throw Error("`{}` is not a dtype{}", name, suggestion(name, kFormats, &Format::name));
  return *dtype;
}

DType act_named(const std::string& name) {
  const auto dtype = dtype_named(name);
  if (!dtype || !is_act(*dtype)) throw Error("`{}` is not float32, bfloat16 or float16", name);
  return *dtype;
}

void read_products(const Json& value, Precision& precision) {
  const auto name = value.get<std::string>();
  const auto* found = std::ranges::find(kProductsNames, name);
  if (found == kProductsNames.end()) throw Error("`{}` is not exact, rounded or fp8", name);
  precision.products = static_cast<Products>(found - kProductsNames.begin());
}

void read_precision(const Json& object, Declaration& declaration) {
  static const std::vector<Field<Precision>> kFields{
      {"accumulator", [](const Json& name, Precision& to) { to.accumulator = act_named(name); }},
      {"intermediate", [](const Json& name, Precision& to) { to.intermediate = act_named(name); }},
      {"products", read_products},
      {"dot_bits", [](const Json& bits, Precision& to) { bits.get_to(to.dot_bits); }}};
  Precision& precision = declaration.precision;
  read_fields(object, kFields, precision);
  if (object.contains("dot_bits") && (precision.dot_bits < 8 || precision.dot_bits > 24))
    throw Error("`dot_bits` is {}, not from 8 to 24", precision.dot_bits);
  if (precision.intermediate == DType::kFloat32 && !object.contains("products"))
    precision.products = Products::kExact;
}

void read_zeroed(const Json& value, Declaration& declaration) {
  static const std::vector<std::string> kNames{"never", "once", "each_call"};
  const auto name = value.get<std::string>();
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw Error("`{}` is not never, once or each_call", name);
  declaration.workspace_zeroed = static_cast<Zeroed>(found - kNames.begin());
}

void read_dtypes(const Json& names, Declaration& declaration) {
  declaration.dtypes.clear();
  for (const auto& name : names) declaration.dtypes.push_back(act_named(name));
  if (declaration.dtypes.empty()) throw Error("`dtypes` is empty");
}

void read_types(const Json& object, Declaration& declaration) {
  for (const auto& [argument, names] : object.get<std::map<std::string, Json>>()) {
    TypeSet& types = declaration.types[argument];
    for (const auto& name : names) types = types | (name == "act" ? kAct : type_named(name));
  }
}

void read_fixed(const Json& object, Declaration& declaration) {
  for (const auto& [name, value] : object.get<std::map<std::string, Json>>()) {
    declaration.fixed.set(name, value.is_boolean()          ? Value(value.get<bool>())
                                : value.is_number_integer() ? Value(value.get<std::int64_t>())
                                : value.is_number()         ? Value(value.get<double>())
                                                            : Value(value.get<std::string>()));
  }
}

template <auto kMember>
void read_all_or_some(const Json& value, Declaration& declaration) {
  if (value.is_boolean()) {
    (declaration.*kMember)["*"] = value;
    return;
  }
  for (const auto& name : value) (declaration.*kMember)[name] = true;
}

void read_alignment(const Json& value, Declaration& declaration) {
  (value.is_object() ? value : Json{{"*", value}}).get_to(declaration.alignment);
  for (const auto& [name, bytes] : declaration.alignment) {
    if (bytes < 1 || kLargestAlignment % bytes != 0)
      throw Error("an alignment is {}, not a power of two up to {}", bytes, kLargestAlignment);
  }
}

template <typename T>
const T* entry_for(const ByArgument<T>& entries, std::string_view argument) {
  auto found = entries.find(argument);
  if (found == entries.end()) found = entries.find("*");
  return found == entries.end() ? nullptr : &found->second;
}

}  // namespace

bool Declaration::takes(std::string_view argument) const {
  return std::ranges::find(arguments, argument) != arguments.end() || fixed.has(argument);
}

bool Declaration::needs(std::string_view argument) const {
  return std::ranges::find(required, argument) != required.end() || fixed.has(argument);
}

bool Declaration::allows(std::string_view argument, DType dtype, DType act) const {
  const TypeSet* allowed = entry_for(types, argument);
  return allowed == nullptr || allowed->names(dtype) || (allowed->has_act() && dtype == act);
}

bool Declaration::takes_stride(std::string_view argument, int axis) const {
  const auto holds = [&](const ByArgument<bool>& limit) {
    const bool* entry = entry_for(limit, argument);
    return entry != nullptr && *entry;
  };
  return !holds(contiguous) && (axis == 0 || !holds(packed));
}

std::int64_t Declaration::alignment_of(std::string_view argument) const {
  const std::int64_t* bytes = entry_for(alignment, argument);
  return bytes != nullptr ? *bytes : 1;
}

Declaration parse_declaration(std::string_view json) {
  static const std::vector<Field<Declaration>> kFields{
      {"arguments", read_plain<&Declaration::arguments>},
      {"conventions", read_plain<&Declaration::conventions>},
      {"precision", read_precision},
      {"workspace_zeroed", read_zeroed},
      {"dtypes", read_dtypes},
      {"types", read_types},
      {"required", read_plain<&Declaration::required>},
      {"fixed", read_fixed},
      {"aliased", read_plain<&Declaration::aliased>},
      {"contiguous", read_all_or_some<&Declaration::contiguous>},
      {"packed", read_all_or_some<&Declaration::packed>},
      {"alignment", read_alignment},
      {"sizes", [](const Json& text, Declaration& to) { to.sizes = Formula(text); }},
      {"deploy", [](const Json& text, Declaration& to) { to.deploy = Formula(text); }},
      {"device", read_plain<&Declaration::device>},
      {"capturable", read_plain<&Declaration::capturable>},
      {"synchronizes", read_plain<&Declaration::synchronizes>},
      {"jit", read_plain<&Declaration::jit>},
      {"unavailable", read_plain<&Declaration::unavailable>},
      {"script", read_plain<&Declaration::script>},
      {"validates", read_plain<&Declaration::validates>},
      {"deterministic", read_plain<&Declaration::deterministic>},
      {"batch_invariant", read_plain<&Declaration::batch_invariant>}};
  Declaration declaration;
  read_fields(Json::parse(json), kFields, declaration);
  declaration.deterministic |= declaration.batch_invariant;
  return declaration;
}

}  // namespace tightlane
