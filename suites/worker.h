// The program's end of a worker process, which it starts again after a fault.
#pragma once

#include <optional>

#include "core/process.h"
#include "core/protocol.h"
#include "suites/kernel.h"

namespace tightlane {

struct Death {
  bool hung = false;
  std::string cause;
};

class Worker {
 public:
  explicit Worker(Target target) : target_(std::move(target)), memory_(wire::kSharedBytes) {}

  const Target& target() const { return target_; }

  // Why the device cannot be opened; empty if it can. Throws if a module cannot be used.
  std::string why_absent();

  // These throw if the device is absent or a module cannot be used.
  std::string device_name();
  std::string architecture();  // Of a GPU, as its compiler names it; else empty.
  std::vector<Kernel> kernels();

  wire::Control& control() { return *reinterpret_cast<wire::Control*>(memory_.data()); }
  std::byte* data() { return memory_.data() + wire::kDataOffset; }

  // Runs the batch in `control()`.
  std::optional<Death> run();
  void start();  // If it is not running.
  // The next run has a new process.
  void stop() { child_.reset(); }

 private:
  std::string_view announcement();  // JSON.
  std::optional<Death> await(std::chrono::duration<double> patience);

  Target target_;
  SharedMemory memory_;
  std::unique_ptr<Child> child_;
};

// Empty if this build has the device.
std::string why_not_built(const std::string& device);

}  // namespace tightlane
