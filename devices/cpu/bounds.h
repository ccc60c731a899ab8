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
    if (offset >= image_.size()) return in_workspace(address, bytes);
    const Extent& extent = extents_[extent_of_granule_[offset / wire::kAlignment]];
    const std::size_t within = offset - extent.begin;
    if (within >= extent.bytes || bytes > extent.bytes - within) return false;
    return extent.strided == nullptr || avoids_gaps(*extent.strided, within, bytes);
  }

  bool is_in_image(const std::byte* address, std::size_t bytes) const;
  // "4 bytes past the end of x"
  std::string describe(const std::byte* address, std::size_t bytes) const;

 private:
  struct Extent {
    std::size_t begin = 0;
    std::size_t bytes = 0;
    const wire::Argument* strided = nullptr;  // Set if it has gaps.
  };

  bool in_workspace(const std::byte* address, std::size_t bytes) const;
  static bool avoids_gaps(const wire::Argument& tensor, std::size_t within, std::size_t bytes);

  std::span<const wire::Argument> arguments_;
  std::span<std::byte> image_;
  std::span<std::byte> workspace_;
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
