// The CPU as a device. Its memory is the shared memory itself.
#include <set>

#include "devices/cpu/bounds.h"
#include "devices/cpu/fibers.h"
#include "devices/cpu/streams.h"
#include "devices/host_device.h"

namespace tightlane {
namespace {

class CpuDevice : public HostDevice {
 public:
  using HostDevice::HostDevice;

  std::string name() const override { return "CPU executor"; }

  void select_stream(int index) override { selected_ = &handles_.at(index); }
  void* stream() override { return selected_; }
  void hold() override { is_held_ = true; }
  void release() override { is_held_ = false; }
  void synchronize() override {
    streams_.finish_all(std::array<const void*, 2>{&handles_[1], &handles_[2]});
  }
  void end_command() override {
    if (!is_held_) synchronize();
  }

  void copy(std::byte* target, const std::byte* source, std::int64_t bytes) override {
    submit(selected_, [=] { std::memcpy(target, source, bytes); });
  }
  void fill(std::span<std::byte> target, std::uint8_t byte) override {
    submit(selected_, [=] { std::memset(target.data(), byte, target.size()); });
  }

  void begin_capture() override {
    graph_.clear();
    capturing_ = {selected_};
  }
  std::string end_capture() override {
    capturing_.clear();
    return {};
  }
  std::string replay() override {
    for (const auto& node : graph_) node();
    return {};
  }

  void watch(const CallMemory& memory) override {
    bounds_ = std::make_shared<cpu::Bounds>(memory);
    cpu::enforce(bounds_.get());
  }
  void set_schedule(std::uint64_t seed) override { schedule_ = seed; }
  std::string take_stray_access() override { return cpu::take_stray_access(); }

  void launch(const TightlaneCpuLaunch& grid, const void* on_stream) {
    if (runs_at_once(on_stream)) return cpu::run_grid(grid, schedule_);
    std::vector<std::max_align_t> closure(grid.closure_bytes / sizeof(std::max_align_t) + 1);
    std::memcpy(closure.data(), grid.closure, grid.closure_bytes);
    submit(on_stream, [this, later = grid, closure, bounds = bounds_]() mutable {
      later.closure = closure.data();
      cpu::enforce(bounds.get());
      cpu::run_grid(later, schedule_);
      cpu::enforce(bounds_.get());
    });
  }

  void wait(const void* waiting, const void* awaited) {
    if (capturing_.contains(awaited)) {
      capturing_.insert(waiting);
    } else if (runs_at_once(waiting)) {
      streams_.finish(awaited);
    } else {
      streams_.wait(waiting, awaited);
    }
  }

 private:
  // Work on the default stream escapes a capture: it runs now, and no replay repeats it.
  bool runs_at_once(const void* stream) const {
    return !capturing_.contains(stream) && (stream == nullptr || stream == handles_.data());
  }

  void submit(const void* stream, std::function<void()> work) {
    if (runs_at_once(stream)) return work();
    if (capturing_.contains(stream)) return graph_.push_back(std::move(work));
    streams_.enqueue(stream, std::move(work));
  }

  std::array<char, wire::kStreams> handles_{};
  void* selected_ = handles_.data();
  cpu::Streams streams_;
  bool is_held_ = false;
  std::shared_ptr<const cpu::Bounds> bounds_;
  std::uint64_t schedule_ = 0;
  std::set<const void*> capturing_;
  std::vector<std::function<void()>> graph_;
};

CpuDevice* opened = nullptr;

}  // namespace

std::unique_ptr<Device> open_device(std::span<std::byte> shared) {
  cpu::watch_zone(shared);
  auto device = std::make_unique<CpuDevice>(shared);
  opened = device.get();
  return device;
}

}  // namespace tightlane

const char* tightlane_cpu_launch(const TightlaneCpuLaunch* launch, void* stream) {
  if (const char* error = tightlane::cpu::launch_error(*launch)) return error;
  tightlane::opened->launch(*launch, stream);
  return nullptr;
}

void tightlane_cpu_stream_wait(void* waiting, void* awaited) {
  tightlane::opened->wait(waiting, awaited);
}
