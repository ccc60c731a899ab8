// The CPU as a device. Its memory is the shared memory itself, and its stream runs at once.
#include "devices/cpu/bounds.h"
#include "devices/cpu/fibers.h"

namespace tightlane {
namespace {

class CpuDevice : public Device {
 public:
  std::string name() const override { return "CPU executor"; }
  void* stream() override { return this; }

  std::byte* upload(std::span<std::byte> data, std::int64_t /*bytes*/) override {
    return data.data();
  }
  void download(std::span<std::byte> /*data*/) override {}
  void copy(std::byte* target, const std::byte* source, std::int64_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void fill(std::span<std::byte> target, std::uint8_t byte) override {
    std::memset(target.data(), byte, target.size());
  }

  void begin_capture() override {
    graph_.clear();
    capturing_ = true;
  }
  std::string end_capture() override {
    capturing_ = false;
    return {};
  }
  std::string replay() override {
    for (Node& node : graph_) {
      cpu::enforce(node.bounds.get());
      node.launch.closure = node.closure.data();
      cpu::run_grid(node.launch, schedule_);
    }
    cpu::enforce(bounds_.get());
    return {};
  }

  double seconds_for(const std::function<void()>& work) override { return host_seconds_for(work); }

  void watch(const CallMemory& memory) override {
    bounds_ = std::make_shared<cpu::Bounds>(memory);
    cpu::enforce(bounds_.get());
  }
  void set_schedule(std::uint64_t seed) override { schedule_ = seed; }
  std::string take_stray_access() override { return cpu::take_stray_access(); }

  // Work on another stream escapes a capture: it runs now, and no replay repeats it.
  void launch(const TightlaneCpuLaunch& grid, const void* on_stream) {
    if (!capturing_ || on_stream != this) return cpu::run_grid(grid, schedule_);
    Node& node = graph_.emplace_back(Node{grid, {}, bounds_});
    node.closure.resize(grid.closure_bytes / sizeof(std::max_align_t) + 1);
    std::memcpy(node.closure.data(), grid.closure, grid.closure_bytes);
  }

 private:
  struct Node {
    TightlaneCpuLaunch launch;
    std::vector<std::max_align_t> closure;
    std::shared_ptr<const cpu::Bounds> bounds;
  };

  std::shared_ptr<const cpu::Bounds> bounds_;
  std::uint64_t schedule_ = 0;
  bool capturing_ = false;
  std::vector<Node> graph_;
};

CpuDevice* opened = nullptr;

}  // namespace

std::unique_ptr<Device> open_device(std::span<std::byte> shared) {
  cpu::watch_zone(shared);
  auto device = std::make_unique<CpuDevice>();
  opened = device.get();
  return device;
}

}  // namespace tightlane

const char* tightlane_cpu_launch(const TightlaneCpuLaunch* launch, void* stream) {
  if (const char* error = tightlane::cpu::launch_error(*launch)) return error;
  tightlane::opened->launch(*launch, stream);
  return nullptr;
}

void tightlane_cpu_stream_wait(void* /*waiting*/, void* /*awaited*/) {}
