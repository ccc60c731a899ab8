#include "suites/image.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/protocol.h"

namespace tightlane {
namespace {

constexpr std::int64_t kLeastGuardBytes = 128;

// Calls `visit(dense, placed, bytes)` for each run of elements without a gap, in memory's order.
template <typename Visit>
void for_each_run(const Tensor& tensor, const Visit& visit) {
  const std::int64_t width = tensor.element_bytes();
  if (tensor.size() == 0) return;
  if (tensor.is_dense()) return visit(0, 0, tensor.size() * width);
  const Shape strides = tensor.strides();
  const Shape dense_strides = Tensor::output(tensor.dtype(), tensor.shape()).strides();
  const std::int64_t row = tensor.shape().back();
  Shape position(tensor.rank());
  std::int64_t placed = 0;
  std::int64_t dense = 0;
  for (std::int64_t left = tensor.size(); left > 0; left -= row) {
    visit(dense * width, placed * width, row * width);
    for (int depth = tensor.rank() - 2; depth >= 0; --depth) {
      const int axis = tensor.axis_in_memory(depth);
      const std::int64_t move = position[axis] + 1 < tensor.shape()[axis] ? 1 : -position[axis];
      position[axis] += move;
      placed += move * strides[axis];
      dense += move * dense_strides[axis];
      if (move == 1) break;
    }
  }
}

// The tensor that fills an argument's place in the image. An input that is overwritten has none.
const Tensor* occupant(const Call& call, std::size_t index) {
  const Argument& argument = call.arguments[index];
  const auto overwrites_it = [&](const Argument& other) {
    return other.tensor() != nullptr && other.tensor()->placement().overwrites == argument.name;
  };
  if (argument.tensor() == nullptr || std::ranges::any_of(call.arguments, overwrites_it))
    return nullptr;
  return &storage_of(call, *argument.tensor());
}

// The first of `count` bytes that is not `fill`, or `count`.
std::int64_t first_other(const std::byte* bytes, std::int64_t count, std::uint8_t fill) {
  const std::byte due{fill};
  if (count == 0 || (bytes[0] == due && std::memcmp(bytes, bytes + 1, count - 1) == 0))
    return count;
  return std::find_if(bytes, bytes + count, [&](std::byte byte) { return byte != due; }) - bytes;
}

}  // namespace

const Tensor& storage_of(const Call& call, const Tensor& tensor) {
  return tensor.placement().overwrites.empty() ? tensor
                                               : call.tensor(tensor.placement().overwrites);
}

ImageLayout::ImageLayout(const Call& call)
    : offsets(call.arguments.size()), bytes(wire::kAlignment) {
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    const Tensor* tensor = occupant(call, index);
    if (tensor == nullptr) continue;
    offsets[index] = bytes + tensor->placement().offset * tensor->element_bytes();
    bytes = wire::aligned(offsets[index] + tensor->placed_size() * tensor->element_bytes() +
                          kLeastGuardBytes);
    const std::string& input = call.arguments[index].tensor()->placement().overwrites;
    if (!input.empty()) offsets[call.index_of(input)] = offsets[index];
  }
}

void write_image(const Step& step, const ImageLayout& layout, std::byte* image) {
  std::int64_t written = 0;
  for (std::size_t index = 0; index < layout.offsets.size(); ++index) {
    const Tensor* tensor = occupant(step.call, index);
    if (tensor == nullptr) continue;
    for_each_run(*tensor, [&](std::int64_t dense, std::int64_t placed, std::int64_t bytes) {
      const std::int64_t begin = layout.offsets[index] + placed;
      std::memset(image + written, step.dead_fill, begin - written);
      if (tensor->has_contents()) {
        std::memcpy(image + begin, &tensor->bytes()[dense], bytes);
      } else {
        std::memset(image + begin, step.sentinel, bytes);
      }
      written = begin + bytes;
    });
  }
  std::memset(image + written, step.dead_fill, layout.bytes - written);
}

Code initial_code(const Step& step, const Tensor& tensor, std::int64_t element) {
  if (const Tensor& before = storage_of(step.call, tensor); before.has_contents())
    return before.code(element);
  std::array<std::byte, sizeof(Code)> sentinel{};
  sentinel.fill(std::byte{step.sentinel});
  return load_code(tensor.dtype(), sentinel.data(), 0);
}

Observation::Observation(const Step& step, std::span<const std::byte> image)
    : step_(step), dense_(step.call.arguments.size()) {
  const ImageLayout layout(step.call);
  std::int64_t checked = 0;
  int previous = -1;
  // Damage between two tensors is blamed on the nearer.
  const auto check_up_to = [&](std::int64_t end, int next) {
    const std::int64_t at =
        checked + first_other(image.data() + checked, end - checked, step.dead_fill);
    if (at == end || damage_) return;
    const int nearest = previous < 0 || (next >= 0 && end - at < at - checked) ? next : previous;
    if (nearest >= 0) damage_ = {nearest, at - layout.offsets[nearest]};
  };
  for (int index = 0; index < std::ssize(dense_); ++index) {
    const Tensor* tensor = occupant(step.call, index);
    if (tensor == nullptr) {
      if (const Tensor* overwritten = step.call.arguments[index].tensor())
        dense_[index] = overwritten->bytes().data();
      continue;
    }
    const std::byte* first = image.data() + layout.offsets[index];
    std::byte* gathered = nullptr;
    if (!tensor->is_dense()) {
      gathered = gathered_.emplace_back(tensor->size() * tensor->element_bytes()).data();
    }
    dense_[index] = gathered != nullptr ? gathered : first;
    const auto take = [&](std::int64_t dense, std::int64_t placed, std::int64_t bytes) {
      check_up_to(layout.offsets[index] + placed, index);
      if (gathered != nullptr) std::memcpy(gathered + dense, first + placed, bytes);
      checked = layout.offsets[index] + placed + bytes;
      previous = index;
    };
    if (tensor->size() == 0) take(0, 0, 0);
    for_each_run(*tensor, take);
  }
  check_up_to(layout.bytes, -1);
}

std::optional<std::int64_t> Observation::first_change(int argument, std::int64_t begin,
                                                      std::int64_t end) const {
  const Tensor& tensor = storage_of(step_.call, *step_.call.arguments[argument].tensor());
  const std::int64_t width = tensor.element_bytes();
  const std::int64_t bytes = (end - begin) * width;
  const std::byte* after = dense_[argument] + begin * width;
  std::int64_t same = bytes;
  if (!tensor.has_contents()) {
    same = first_other(after, bytes, step_.sentinel);
  } else if (const std::byte* before = tensor.bytes().data() + begin * width;
             bytes > 0 && std::memcmp(before, after, bytes) != 0) {
    same = std::mismatch(before, before + bytes, after).first - before;
  }
  if (same == bytes) return std::nullopt;
  return begin + same / width;
}

}  // namespace tightlane
