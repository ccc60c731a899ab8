// Memory, one stream and graphs. Each worker program links one implementation.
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
  std::span<std::byte> image;
  std::span<std::byte> workspace;
};

// A method throws if the device is lost, and the worker then exits.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual void* stream() = 0;

  // Gives `bytes` of device memory that starts with `data`, and later brings that part back.
  virtual std::byte* upload(std::span<std::byte> data, std::int64_t bytes) = 0;
  virtual void download(std::span<std::byte> data) = 0;
  virtual void copy(std::byte* target, const std::byte* source, std::int64_t bytes) = 0;
  virtual void fill(std::span<std::byte> target, std::uint8_t byte) = 0;

  virtual void begin_capture() = 0;
  // These two return why they failed, or nothing.
  virtual std::string end_capture() = 0;
  virtual std::string replay() = 0;

  virtual double seconds_for(const std::function<void()>& work) = 0;

  // A device that sees accesses and orders threads itself overrides these.
  virtual void watch(const CallMemory& /*memory*/) {}
  virtual void set_schedule(std::uint64_t /*seed*/) {}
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
