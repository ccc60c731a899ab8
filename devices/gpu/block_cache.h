// Keeps freed device memory for reuse, since the driver's allocator is slow and waits for the card.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace tightlane {

class BlockCache {
 public:
  std::byte* take(std::int64_t bytes);  // Null if the card is full. A capture may be under way.
  void give_back(std::byte* block, std::int64_t bytes);

 private:
  std::multimap<std::int64_t, std::byte*> spare_;
  std::int64_t spare_bytes_ = 0;
};

}  // namespace tightlane
