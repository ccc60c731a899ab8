#include "devices/cpu/bounds.h"

#include <fmt/core.h>

#include <utility>

#include "devices/cpu/fibers.h"

namespace tightlane::cpu {
namespace {

std::uintptr_t zone_begin = 0;
std::size_t zone_bytes = 0;
const Bounds* enforced = nullptr;
std::string stray_access;

[[gnu::noinline]] void report(const std::byte* address, std::size_t bytes, const char* verb) {
  const bool survivable = enforced->is_in_image(address, bytes);
  if (survivable && !stray_access.empty()) return;
  if (stray_access.empty()) {
    stray_access =
        fmt::format("{} {} {}", running_thread(), verb, enforced->describe(address, bytes));
  }
  if (!survivable) end_worker(stray_access);
}

inline void check(const void* pointer, std::size_t bytes, const char* verb) {
  if (reinterpret_cast<std::uintptr_t>(pointer) - zone_begin >= zone_bytes || bytes == 0) return;
  const auto* address = static_cast<const std::byte*>(pointer);
  if (enforced != nullptr && !enforced->allows(address, bytes)) report(address, bytes, verb);
}

}  // namespace

Bounds::Bounds(const CallMemory& memory)
    : image_(memory.image), extent_of_granule_(image_.size() / wire::kAlignment) {
  extents_.reserve(memory.arguments.size() + 2);
  if (!memory.workspace.empty())
    extents_.push_back({"workspace", memory.workspace.data(), memory.workspace.size()});
  for (std::size_t index = 0; index < memory.arguments.size(); ++index) {
    const wire::Argument& tensor = memory.arguments[index];
    if (tensor.kind != kTightlaneTensor) continue;
    Extent extent{tensor.name.view(), memory.addresses[index],
                  static_cast<std::size_t>(tensor.bytes)};
    const std::size_t width = format_of(tensor.dtype).bytes;
    if (extent.bytes != product(std::span(tensor.shape).first(tensor.rank)) * width) {
      extent.row_bytes = tensor.shape[tensor.rank - 1] * width;
      for (int axis = 0; axis + 1 < tensor.rank; ++axis) {
        if (tensor.shape[axis] > 1)
          extent.outer_axes.push_back(
              {tensor.strides[axis] * width, std::size_t(tensor.shape[axis])});
      }
      std::ranges::sort(extent.outer_axes, std::greater(), &Extent::Axis::stride_bytes);
    }
    if (extent.bytes > 0 && is_in_image(extent.begin, extent.bytes)) {
      const std::int64_t offset = extent.begin - image_.data();
      std::fill(
          extent_of_granule_.begin() + offset / wire::kAlignment,
          extent_of_granule_.begin() + wire::aligned(offset + tensor.bytes) / wire::kAlignment,
          extents_.size());
    }
    extents_.push_back(std::move(extent));
  }
}

// One row at a time: an access may run on into the next row where no gap parts them.
bool Bounds::Extent::avoids_gaps(std::size_t within, std::size_t count) const {
  for (const std::size_t end = within + count; within < end;) {
    std::size_t rest = within;
    for (const Axis& axis : outer_axes) {
      if (rest / axis.stride_bytes >= axis.length) return false;
      rest %= axis.stride_bytes;
    }
    if (rest >= row_bytes) return false;
    within += row_bytes - rest;
  }
  return true;
}

bool Bounds::is_in_image(const std::byte* address, std::size_t bytes) const {
  const auto offset = static_cast<std::size_t>(address - image_.data());
  return offset < image_.size() && bytes <= image_.size() - offset;
}

std::string Bounds::describe(const std::byte* address, std::size_t bytes) const {
  std::string nearest = fmt::format("{} bytes outside every tensor", bytes);
  std::int64_t least_distance = INT64_MAX;
  for (const Extent& extent : std::span(extents_).subspan(1)) {
    const std::int64_t offset = address - extent.begin;
    const auto length = static_cast<std::int64_t>(extent.bytes);
    const std::int64_t distance = std::max({-offset, offset - length, std::int64_t{0}});
    if (distance >= least_distance) continue;
    least_distance = distance;
    nearest =
        fmt::format("{} bytes {}", bytes,
                    describe_miss(extent.name, offset, static_cast<std::int64_t>(bytes), length));
  }
  return nearest;
}

void watch_zone(std::span<std::byte> zone) {
  zone_begin = reinterpret_cast<std::uintptr_t>(zone.data());
  zone_bytes = zone.size();
}

void enforce(const Bounds* bounds) { enforced = bounds; }

std::string take_stray_access() { return std::exchange(stray_access, {}); }

}  // namespace tightlane::cpu

// Kernels are compiled for ThreadSanitizer, and call these in place of its runtime.
// NOLINTBEGIN(readability-identifier-naming): the compiler's names.
extern "C" {

using tightlane::cpu::check;

#define TIGHTLANE_ACCESS_HOOKS(bytes)                                                  \
  void __tsan_read##bytes(void* address) { check(address, bytes, "reads"); }           \
  void __tsan_write##bytes(void* address) { check(address, bytes, "writes"); }         \
  void __tsan_unaligned_read##bytes(void* address) { check(address, bytes, "reads"); } \
  void __tsan_unaligned_write##bytes(void* address) { check(address, bytes, "writes"); }

TIGHTLANE_ACCESS_HOOKS(1)
TIGHTLANE_ACCESS_HOOKS(2)
TIGHTLANE_ACCESS_HOOKS(4)
TIGHTLANE_ACCESS_HOOKS(8)
TIGHTLANE_ACCESS_HOOKS(16)

void __tsan_read_range(void* address, std::size_t bytes) { check(address, bytes, "reads"); }
void __tsan_write_range(void* address, std::size_t bytes) { check(address, bytes, "writes"); }

void* __tsan_memmove(void* target, const void* source, std::size_t bytes) {
  check(source, bytes, "reads");
  check(target, bytes, "writes");
  return std::memmove(target, source, bytes);
}

void* __tsan_memcpy(void* target, const void* source, std::size_t bytes) {
  return __tsan_memmove(target, source, bytes);
}

void* __tsan_memset(void* target, int byte, std::size_t bytes) {
  check(target, bytes, "writes");
  return std::memset(target, byte, bytes);
}

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void** /*table*/) {}
void __tsan_vptr_update(void** /*table*/, void* /*value*/) {}

// Function-local statics test their guard with this.
char __tsan_atomic8_load(const volatile char* address, int /*order*/) { return *address; }
}
// NOLINTEND(readability-identifier-naming)
