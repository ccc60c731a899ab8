#include "core/schema.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "core/error.h"

namespace tightlane {
namespace {

template <typename T, typename Key, typename Member>
const T* find_by(const std::vector<T>& items, const Key& key, Member member) {
  const auto found = std::ranges::find(items, key, member);
  return found == items.end() ? nullptr : &*found;
}

Parameter tensor(std::string name, Direction direction, TypeSet types,
                 std::vector<Extent> extents) {
  return {.name = std::move(name),
          .direction = direction,
          .types = types,
          .extents = std::move(extents)};
}

}  // namespace

Extent::Extent(const char* formula) : text(formula) {
  std::istringstream terms(text);
  for (std::string term; std::getline(terms, term, '+');) {
    if (std::isdigit(term.at(0)) != 0) {
      constant += std::stoll(term);
    } else {
      axes.push_back(term);
    }
  }
}

Parameter Parameter::optional() && {
  is_optional = true;
  return std::move(*this);
}

Parameter Parameter::on_host() && {
  is_on_host = true;
  return std::move(*this);
}

Parameter Parameter::may_overwrite(std::string input) && {
  overwritten = std::move(input);
  return std::move(*this);
}

Parameter Parameter::any_shape() && {
  has_any_shape = true;
  return std::move(*this);
}

Parameter Parameter::last_axis_optional() && {
  may_lack_last_axis = true;
  return std::move(*this);
}

Parameter Parameter::typed_as(std::string source) && {
  type_source = std::move(source);
  return std::move(*this);
}

Parameter Parameter::as(Role new_role, std::vector<std::string> axes) && {
  role = new_role;
  targets = std::move(axes);
  return std::move(*this);
}

Parameter in(std::string name, TypeSet types, std::vector<Extent> extents) {
  return tensor(std::move(name), Direction::kIn, types, std::move(extents));
}

Parameter out(std::string name, TypeSet types, std::vector<Extent> extents) {
  return tensor(std::move(name), Direction::kOut, types, std::move(extents));
}

Parameter inout(std::string name, TypeSet types, std::vector<Extent> extents) {
  return tensor(std::move(name), Direction::kInOut, types, std::move(extents));
}

Parameter scalar(std::string name, Kind kind) { return {.name = std::move(name), .kind = kind}; }

Parameter one_of(std::string name, std::vector<std::string> options) {
  return {.name = std::move(name), .kind = Kind::kText, .options = std::move(options)};
}

int Schema::axis_index(std::string_view axis_name) const {
  const Axis* found = find_by(axes, axis_name, &Axis::name);
  return found == nullptr ? -1 : static_cast<int>(found - axes.data());
}

const Axis* Schema::sole_axis(const Extent& extent) const {
  return find_by(axes, extent.text, &Axis::name);
}

const Axis* Schema::leading_axis(const Parameter& of) const {
  return of.extents.empty() ? nullptr : sole_axis(of.extents.front());
}

int Schema::position_of(const Parameter& in, AxisRole role) const {
  for (int position = 0; position < std::ssize(in.extents); ++position) {
    const Axis* found = sole_axis(in.extents[position]);
    if (found != nullptr && found->role == role) return position;
  }
  return -1;
}

const Axis* Schema::axis_with(AxisRole role) const { return find_by(axes, role, &Axis::role); }

const Parameter* Schema::parameter(std::string_view parameter_name) const {
  return find_by(parameters, parameter_name, &Parameter::name);
}

const Parameter* Schema::parameter_with(Role role) const {
  return find_by(parameters, role, &Parameter::role);
}

const Parameter& Schema::index_into(const Axis& pool) const {
  for (const Parameter& candidate : parameters) {
    if (std::ranges::count(candidate.targets, pool.name) > 0) return candidate;
  }
  throw Error("op {} has no argument that indexes its pool axis {}", name, pool.name);
}

const Convention* Schema::convention(std::string_view convention_name) const {
  return find_by(conventions, convention_name, &Convention::name);
}

}  // namespace tightlane
