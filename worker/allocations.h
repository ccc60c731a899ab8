// Memory that a kernel's wrapper allocates for itself. It starts as the step's sentinel, so that a
// row that is never written shows, and lies between guards.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "devices/device.h"

namespace tightlane {

class Allocations {
 public:
  explicit Allocations(Device& device) : device_(device) {}

  // What is allocated from now on belongs to this command, or to none. If the device is at rest,
  // with no stream held and no graph to keep, it may settle as it goes.
  void attribute_to(wire::Command* command, bool is_at_rest);

  void* allocate(std::int64_t bytes, void* stream);  // Null if there is no room.
  void release(void* memory);
  std::int64_t size_of(void* memory);

  // Waits for the device, fails each command that has overrun a block, and lets released blocks be
  // used again. Until then a graph or another stream may still need them.
  void settle();

 private:
  struct Block {
    std::byte* first;  // Past the guard.
    std::int64_t bytes;
    wire::Command* command;
    std::uint8_t fill;
  };
  void settle_early();
  void recycle();
  void check_guards(std::span<const Block> blocks);
  void free(const Block& block);

  Device& device_;
  std::mutex mutex_;  // A framework may free from any thread.
  wire::Command* command_ = nullptr;
  bool is_at_rest_ = false;
  std::unordered_map<void*, Block> live_;
  std::vector<void*> unchecked_;
  std::vector<Block> released_;
  std::int64_t released_bytes_ = 0;
};

}  // namespace tightlane
