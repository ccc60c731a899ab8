#include "core/call.h"

#include <algorithm>

namespace tightlane {

int Call::index_of(std::string_view name) const {
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  return found == arguments.end() ? -1 : static_cast<int>(found - arguments.begin());
}

const Tensor* Call::find_tensor(std::string_view name) const {
  const int index = index_of(name);
  return index < 0 ? nullptr : arguments[index].tensor();
}

void Call::set(std::string_view name, Value value) {
  if (const int index = index_of(name); index >= 0) {
    arguments[index].value = std::move(value);
  } else {
    arguments.push_back({std::string(name), std::move(value)});
  }
}

void Call::erase(std::string_view name) {
  std::erase_if(arguments, [&](const Argument& argument) { return argument.name == name; });
}

std::int64_t Call::placed_bytes() const {
  std::int64_t bytes = 0;
  for (const Argument& argument : arguments) {
    if (const Tensor* tensor = argument.tensor()) {
      bytes += (tensor->placement().offset + tensor->placed_size()) * tensor->element_bytes();
    }
  }
  return bytes;
}

void hash_signature(Hash& hash, const Call& call) {
  for (const Argument& argument : call.arguments) {
    hash.add(argument.name);
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Tensor>) {
            hash.add(static_cast<std::uint64_t>(value.dtype()) << 8 | value.rank());
          } else if constexpr (std::is_same_v<T, double>) {
            hash.add(std::bit_cast<std::uint64_t>(value));
          } else {
            hash.add(value);
          }
        },
        argument.value);
  }
}

void hash_placement(Hash& hash, const Call& call) {
  for (const Argument& argument : call.arguments) {
    if (const Tensor* tensor = argument.tensor()) {
      hash.add(std::as_bytes(std::span(tensor->shape())));
      const Placement& placement = tensor->placement();
      if (placement == Placement{}) continue;
      hash.add(std::as_bytes(std::span(placement.gaps)))
          .add(std::as_bytes(std::span(placement.order)));
      hash.add(placement.offset).add(placement.far_stride).add(placement.overwrites);
      if (placement.relocates) hash.add("relocates");
    }
  }
}

bool same_but_for_contents(const Call& first, const Call& second) {
  return std::ranges::equal(
      first.arguments, second.arguments, [](const Argument& left, const Argument& right) {
        const Tensor* one = left.tensor();
        const Tensor* other = right.tensor();
        if (one == nullptr || other == nullptr) return left == right;
        return left.name == right.name && one->dtype() == other->dtype() &&
               one->shape() == other->shape() && one->placement() == other->placement();
      });
}

}  // namespace tightlane
