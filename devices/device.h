// Memory, streams and graphs. Each worker program links one implementation.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/protocol.h"

namespace tightlane {

// The memory that one call may touch.
struct CallMemory {
  std::span<const wire::Argument> arguments;
  std::span<std::byte* const> addresses;  // Of each argument; most lie in the image.
  std::span<std::byte> image;
  std::span<std::byte> workspace;
};

// Blocks of `bytes`, with `stride` from each to the next.
struct Slabs {
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t stride;
};

// A method throws if the device is lost, and the worker then exits.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  // All work goes to the selected stream. Streams 1 and 2 are unordered against the default one.
  virtual void select_stream(int index) = 0;
  virtual void* stream() = 0;
  // Streams 1 and 2 start no work between these two. Each waits for all work before it.
  virtual void hold() = 0;
  virtual void release() = 0;
  virtual void synchronize() = 0;  // Waits for every stream.

  // Gives `bytes` of device memory that starts with `data`, and later brings that part back.
  virtual std::byte* upload(std::span<std::byte> data, std::int64_t bytes) = 0;
  virtual void download(std::span<std::byte> data) = 0;
  // The same bytes where both the host and the device can read them, until the next batch.
  virtual std::byte* pin(std::span<std::byte> data) = 0;
  virtual void copy(std::byte* target, const std::byte* source, std::int64_t bytes) = 0;
  virtual void fill(std::span<std::byte> target, std::uint8_t byte) = 0;

  // Calls `work` with an address range in which only the slabs, from `offset` on, have memory.
  virtual void with_sparse(std::int64_t offset, const Slabs& slabs,
                           const std::function<void(std::byte* first)>& work) = 0;

  virtual void begin_capture() = 0;
  // These two return why they failed, or nothing.
  virtual std::string end_capture() = 0;
  virtual std::string replay() = 0;

  virtual double seconds_for(const std::function<void()>& work) = 0;

  // A device that sees accesses and orders work itself overrides these.
  virtual void watch(const CallMemory& /*memory*/) {}
  virtual void set_schedule(std::uint64_t /*seed*/) {}
  virtual void end_command() {}
  virtual std::string take_stray_access() { return {}; }
};

inline double host_seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Throws if the device is absent. `shared` is all the memory that the worker shares.
std::unique_ptr<Device> open_device(std::span<std::byte> shared);

// For a fault after which a kernel cannot go on. The worker defines it.
[[noreturn]] void end_worker(std::string_view last_words);

}  // namespace tightlane
