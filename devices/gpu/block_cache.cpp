#include "devices/gpu/block_cache.h"

#include <bit>

#include "devices/gpu/runtime.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostSpareBytes = std::int64_t{1} << 30;

// Four classes to each power of two.
std::int64_t size_class(std::int64_t bytes) {
  const auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(bytes | 4096) / 4);
  return (bytes + step - 1) / step * step;
}

}  // namespace

std::byte* BlockCache::take(std::int64_t bytes) {
  bytes = size_class(bytes);
  if (const auto spare = spare_.extract(bytes)) {
    spare_bytes_ -= bytes;
    return spare.mapped();
  }
  void* block = nullptr;
  GPU(StreamCaptureMode) mode = GPU(StreamCaptureModeRelaxed);
  failure_of(GPU(ThreadExchangeStreamCaptureMode)(&mode));
  const bool has_room = failure_of(GPU(Malloc)(&block, bytes)).empty();
  failure_of(GPU(ThreadExchangeStreamCaptureMode)(&mode));
  return has_room ? static_cast<std::byte*>(block) : nullptr;
}

void BlockCache::give_back(std::byte* block, std::int64_t bytes) {
  bytes = size_class(bytes);
  if (spare_bytes_ + bytes > kMostSpareBytes) return check(GPU(Free)(block));
  spare_.emplace(bytes, block);
  spare_bytes_ += bytes;
}

}  // namespace tightlane
