// Memory, streams and graphs. Each worker program links one implementation.
#pragma once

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

// Blocks of `bytes`, from `offset` on, with `stride` from each to the next.
struct Slabs {
  std::int64_t offset;
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t stride;
};

// A method throws if the device is lost, and the worker then exits.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual std::string architecture() const { return {}; }  // Of a GPU: "sm_90" or "gfx942".
  virtual bool is_host() const { return false; }           // Whether its memory is the host's.

  // All work goes to the selected stream. Streams 1 and 2 are unordered against the default one.
  virtual void select_stream(int /*index*/) {}
  virtual void* stream() { return nullptr; }
  // Streams 1 and 2 start no work between these two. Each waits for all work before it.
  virtual void hold() {}
  virtual void release() {}
  virtual void synchronize() {}  // Waits for every stream.

  // Gives `bytes` of device memory that starts with `data`, and later brings that part back.
  virtual std::byte* upload(std::span<std::byte> data, std::int64_t bytes) = 0;
  virtual void download(std::span<std::byte> data) = 0;
  // The same bytes where both the host and the device can read them, until the next batch.
  virtual std::byte* pin(std::span<std::byte> data) = 0;
  virtual void copy(std::byte* target, const std::byte* source, std::int64_t bytes) = 0;
  virtual void fill(std::span<std::byte> target, std::uint8_t byte) = 0;

  // Null if there is no room. The fill is work on `stream`, which may be capturing.
  virtual std::byte* allocate(std::int64_t bytes, std::uint8_t fill, void* stream) = 0;
  virtual void free(std::byte* block, std::int64_t bytes) = 0;  // No work may still use it.
  // After all work so far, fills `target` with an equal share from each place.
  virtual void read(std::span<const std::byte* const> places, std::span<std::byte> target) = 0;

  // Calls `work` with an address range in which only the slabs have memory.
  virtual void with_sparse(std::span<const Slabs> slabs,
                           const std::function<void(std::byte* base)>& work) = 0;

  virtual void begin_capture() {}
  // These two return why they failed, or nothing.
  virtual std::string end_capture() { return "the device has no graphs"; }
  virtual std::string replay() { return end_capture(); }

  virtual double seconds_for(const std::function<void()>& work) = 0;

  // A device that sees accesses and orders work itself overrides these.
  virtual void watch(const CallMemory& /*memory*/) {}
  virtual void set_schedule(std::uint64_t /*seed*/) {}
  virtual void end_command() {}
  virtual std::string take_stray_access() { return {}; }
};

// Throws if the device is absent. `shared` is all the memory that the worker shares.
std::unique_ptr<Device> open_device(std::span<std::byte> shared);

// For a fault after which a kernel cannot go on. The worker defines it.
[[noreturn]] void end_worker(std::string_view last_words);

}  // namespace tightlane
