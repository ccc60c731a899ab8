#include "worker/allocations.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tightlane {
namespace {

constexpr std::int64_t kGuardBytes = 512;  // It keeps the alignment that PyTorch gives.
// A wrapper with large temporaries would otherwise fill the card in one batch.
constexpr std::int64_t kMostReleasedBytes = std::int64_t{1} << 30;

}  // namespace

void Allocations::attribute_to(wire::Command* command, bool is_at_rest) {
  const std::lock_guard lock(mutex_);
  command_ = command;
  is_at_rest_ = is_at_rest;
}

void* Allocations::allocate(std::int64_t bytes, void* stream) {
  const std::lock_guard lock(mutex_);
  if (is_at_rest_ && released_bytes_ > kMostReleasedBytes) settle_early();
  const std::uint8_t fill = command_ != nullptr ? command_->sentinel : kDefaultSentinel;
  std::byte* block = device_.allocate(bytes + 2 * kGuardBytes, fill, stream);
  if (block == nullptr) return nullptr;
  std::byte* first = block + kGuardBytes;
  live_.emplace(first, Block{first, bytes, command_, fill});
  if (command_ != nullptr) unchecked_.push_back(first);
  return first;
}

void Allocations::release(void* memory) {
  const std::lock_guard lock(mutex_);
  const auto found = live_.extract(memory);
  if (!found) return;
  const Block& block = found.mapped();
  if (device_.is_host()) {
    if (!unchecked_.empty() && unchecked_.back() == memory) unchecked_.pop_back();
    check_guards({&block, 1});
    return free(block);
  }
  released_.push_back(block);
  released_bytes_ += block.bytes;
}

std::int64_t Allocations::size_of(void* memory) {
  const std::lock_guard lock(mutex_);
  return live_.at(memory).bytes;
}

void Allocations::settle_early() {
  try {
    recycle();
  } catch (const std::exception& fault) {  // It must not pass through the framework's C code.
    end_worker(fault.what());
  }
}

void Allocations::recycle() {
  check_guards(released_);
  for (const Block& block : std::exchange(released_, {})) free(block);
  released_bytes_ = 0;
}

void Allocations::settle() {
  const std::lock_guard lock(mutex_);
  std::vector<Block> blocks;
  for (void* memory : std::exchange(unchecked_, {})) {
    const auto found = live_.find(memory);
    if (found == live_.end()) continue;
    blocks.push_back(found->second);
    found->second.command = nullptr;  // The next batch has other commands.
  }
  check_guards(blocks);
  recycle();
}

void Allocations::check_guards(std::span<const Block> blocks) {
  if (blocks.empty()) return;
  std::vector<const std::byte*> places;
  for (const Block& block : blocks)
    places.insert(places.end(), {block.first - kGuardBytes, block.first + block.bytes});
  std::vector<std::byte> guards(places.size() * kGuardBytes);
  device_.read(places, guards);
  for (std::size_t index = 0; index < places.size(); ++index) {
    const Block& block = blocks[index / 2];
    const auto guard = std::span(guards).subspan(index * kGuardBytes, kGuardBytes);
    const auto changed =
        std::ranges::find_if(guard, [&](std::byte byte) { return byte != std::byte{block.fill}; });
    // A call that failed, or whose graph did, may not even have filled its guards.
    if (changed == guard.end() || block.command == nullptr ||
        block.command->status != wire::Status::kOk)
      continue;
    const std::int64_t offset = places[index] - block.first + (changed - guard.begin());
    block.command->status = wire::Status::kOutOfBounds;
    block.command->message.assign(
        "the kernel writes " + describe_miss("a buffer that it allocated", offset, 1, block.bytes));
  }
}

void Allocations::free(const Block& block) {
  device_.free(block.first - kGuardBytes, block.bytes + 2 * kGuardBytes);
}

}  // namespace tightlane
