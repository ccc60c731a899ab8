// Checks each access that instrumented kernel code makes against the call's tensors.
#pragma once

#include <vector>

#include "devices/device.h"

namespace tightlane::cpu {

class Bounds {
 public:
  explicit Bounds(const CallMemory& memory);

  bool allows(const std::byte* address, std::size_t bytes) const {
    const auto offset = static_cast<std::size_t>(address - image_.data());
    if (offset < image_.size())
      return extents_[extent_of_granule_[offset / wire::kAlignment]].allows(address, bytes);
    return std::ranges::any_of(extents_,
                               [&](const Extent& extent) { return extent.allows(address, bytes); });
  }

  bool is_in_image(const std::byte* address, std::size_t bytes) const;
  // "4 bytes past the end of x"
  std::string describe(const std::byte* address, std::size_t bytes) const;

 private:
  struct Extent {
    bool allows(const std::byte* address, std::size_t count) const {
      const auto within = static_cast<std::size_t>(address - begin);
      if (within >= bytes || count > bytes - within) return false;
      return outer_axes.empty() || avoids_gaps(within, count);
    }
    bool avoids_gaps(std::size_t within, std::size_t count) const;

    struct Axis {
      std::size_t stride_bytes;
      std::size_t length;
    };
    std::string_view name;
    const std::byte* begin = nullptr;
    std::size_t bytes = 0;
    std::size_t row_bytes = 0;
    std::vector<Axis> outer_axes;  // Outermost first; none if it has no gaps.
  };

  std::span<std::byte> image_;
  std::vector<Extent> extents_{1};  // The first is empty, for guards.
  std::vector<std::uint8_t> extent_of_granule_;
};

// Accesses outside this memory are a thread's own, or shared memory, and pass unchecked.
void watch_zone(std::span<std::byte> zone);
void enforce(const Bounds* bounds);

// The first access out of bounds since the last time. One that leaves the call's image could spoil
// other cases, so it ends the worker instead.
std::string take_stray_access();

}  // namespace tightlane::cpu
