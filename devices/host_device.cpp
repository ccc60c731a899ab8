#include "devices/host_device.h"

#include <sys/mman.h>

#include <chrono>
#include <cstdlib>

namespace tightlane {

std::byte* HostDevice::allocate(std::int64_t bytes, std::uint8_t fill, void* /*stream*/) {
  void* block = std::aligned_alloc(wire::kAlignment, wire::aligned(bytes));
  return static_cast<std::byte*>(block != nullptr ? std::memset(block, fill, bytes) : nullptr);
}

void HostDevice::free(std::byte* block, std::int64_t /*bytes*/) { std::free(block); }

void HostDevice::read(std::span<const std::byte* const> places, std::span<std::byte> target) {
  const std::size_t bytes = target.size() / places.size();
  for (std::size_t index = 0; index < places.size(); ++index)
    std::memcpy(&target[index * bytes], places[index], bytes);
}

void HostDevice::with_sparse(std::span<const Slabs> /*slabs*/,
                             const std::function<void(std::byte*)>& work) {
  work(sparse_.data());
  madvise(sparse_.data(), sparse_.size(), MADV_REMOVE);
}

double HostDevice::seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tightlane
