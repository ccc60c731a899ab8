// One step's tensors as a kernel finds them: placed, between guards, with outputs set to sentinels.
#pragma once

#include <optional>

#include "core/case.h"

namespace tightlane {

// The input that an output overwrites, or else the tensor itself.
const Tensor& storage_of(const Call& call, const Tensor& tensor);

struct ImageLayout {
  explicit ImageLayout(const Call& call);

  std::vector<std::int64_t> offsets;  // In bytes, for each argument that is a tensor.
  std::int64_t bytes = 0;
};

void write_image(const Step& step, const ImageLayout& layout, std::byte* image);

// What an element holds before the call.
Code initial_code(const Step& step, const Tensor& tensor, std::int64_t element);

// An image after the call. It refers to the step and the image.
class Observation {
 public:
  Observation(const Step& step, std::span<const std::byte> image);

  const std::byte* dense(int argument) const { return dense_[argument]; }

  struct Damage {
    int argument;         // The nearest tensor.
    std::int64_t offset;  // In bytes, from its first element.
  };
  // The first byte that changed in a guard or a gap.
  const std::optional<Damage>& damage() const { return damage_; }

  // The first element of [begin, end) that no longer holds what it did.
  std::optional<std::int64_t> first_change(int argument, std::int64_t begin,
                                           std::int64_t end) const;

 private:
  const Step& step_;
  std::vector<const std::byte*> dense_;
  std::vector<std::vector<std::byte>> gathered_;
  std::optional<Damage> damage_;
};

}  // namespace tightlane
