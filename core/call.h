#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/hash.h"
#include "core/tensor.h"

namespace tightlane {

using Value = std::variant<Tensor, std::int64_t, double, bool, std::string>;

struct Argument {
  std::string name;
  Value value;

  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
  Tensor* tensor() { return std::get_if<Tensor>(&value); }
  bool operator==(const Argument&) const = default;
};

// The arguments of one call, by name. The typed getters require the argument to be there.
struct Call {
  std::vector<Argument> arguments;

  int index_of(std::string_view name) const;  // -1 if absent.
  bool has(std::string_view name) const { return index_of(name) >= 0; }
  const Value& value(std::string_view name) const { return arguments.at(index_of(name)).value; }
  const Tensor* find_tensor(std::string_view name) const;

  const Tensor& tensor(std::string_view name) const { return std::get<Tensor>(value(name)); }
  Tensor& tensor(std::string_view name) {
    return std::get<Tensor>(arguments.at(index_of(name)).value);
  }
  std::int64_t integer(std::string_view name) const { return std::get<std::int64_t>(value(name)); }
  double real(std::string_view name) const { return std::get<double>(value(name)); }
  bool flag(std::string_view name) const { return std::get<bool>(value(name)); }
  const std::string& text(std::string_view name) const {
    return std::get<std::string>(value(name));
  }

  void set(std::string_view name, Value value);
  void erase(std::string_view name);

  // Of all tensors, gaps included.
  std::int64_t placed_bytes() const;

  bool operator==(const Call&) const = default;
};

// Adds what a call is apart from its tensors' extents and contents: names, types and scalars.
void hash_signature(Hash& hash, const Call& call);

// Adds its tensors' shapes and placements.
void hash_placement(Hash& hash, const Call& call);

// Whether a graph captured for one call can run the other: only contents differ.
bool same_but_for_contents(const Call& first, const Call& second);

}  // namespace tightlane
