// CUDA and HIP, whose runtimes differ here only by their prefix.
#include "core/error.h"
#include "devices/device.h"

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
using DeviceProperties = hipDeviceProp_t;
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
using DeviceProperties = cudaDeviceProp;
#endif

namespace tightlane {
namespace {

std::string failure_of(GPU(Error_t) status) {
  if (status == GPU(Success)) return {};
  static_cast<void>(GPU(GetLastError)());  // Or the next call would report it again.
  return GPU(GetErrorString)(status);
}

void check(GPU(Error_t) status) {
  if (status != GPU(Success)) throw Error("the GPU reports: {}", failure_of(status));
}

// The driver frees its handles as the worker exits, which is the only way that it ends.
class GpuDevice : public Device {
 public:
  GpuDevice() {
    int count = 0;
    check(GPU(GetDeviceCount)(&count));
    check(GPU(StreamCreate)(&stream_));
    check(GPU(EventCreate)(&start_));
    check(GPU(EventCreate)(&stop_));
  }

  std::string name() const override {
    DeviceProperties properties{};
    check(GPU(GetDeviceProperties)(&properties, 0));
    return properties.name;
  }
  void* stream() override { return stream_; }

  std::byte* upload(std::span<std::byte> data, std::int64_t bytes) override {
    if (bytes > capacity_) {
      check(GPU(Free)(memory_));
      capacity_ = std::max<std::int64_t>(bytes, kLeastCapacity);
      check(GPU(Malloc)(&memory_, capacity_));
    }
    check(GPU(MemcpyAsync)(memory_, data.data(), data.size(), GPU(MemcpyHostToDevice), stream_));
    return static_cast<std::byte*>(memory_);
  }

  void download(std::span<std::byte> data) override {
    check(GPU(DeviceSynchronize)());
    check(GPU(Memcpy)(data.data(), memory_, data.size(), GPU(MemcpyDeviceToHost)));
  }

  void copy(std::byte* target, const std::byte* source, std::int64_t bytes) override {
    check(GPU(MemcpyAsync)(target, source, bytes, GPU(MemcpyDeviceToDevice), stream_));
  }

  void fill(std::span<std::byte> target, std::uint8_t byte) override {
    check(GPU(MemsetAsync)(target.data(), byte, target.size(), stream_));
  }

  void begin_capture() override {
    if (graph_ != nullptr) check(GPU(GraphExecDestroy)(graph_));
    graph_ = nullptr;
    check(GPU(StreamBeginCapture)(stream_, GPU(StreamCaptureModeGlobal)));
  }

  std::string end_capture() override {
    GPU(Graph_t) recorded = nullptr;
    std::string failure = failure_of(GPU(StreamEndCapture)(stream_, &recorded));
    if (!failure.empty()) return "the call cannot be captured in a graph: " + failure;
    failure = failure_of(GPU(GraphInstantiateWithFlags)(&graph_, recorded, 0));
    check(GPU(GraphDestroy)(recorded));
    return failure;
  }

  std::string replay() override {
    if (graph_ == nullptr) return "there is no graph to replay";
    return failure_of(GPU(GraphLaunch)(graph_, stream_));
  }

  double seconds_for(const std::function<void()>& work) override {
    check(GPU(EventRecord)(start_, stream_));
    work();
    check(GPU(EventRecord)(stop_, stream_));
    check(GPU(EventSynchronize)(stop_));
    float milliseconds = 0;
    check(GPU(EventElapsedTime)(&milliseconds, start_, stop_));
    return milliseconds / 1e3;
  }

 private:
  static constexpr std::int64_t kLeastCapacity = 64 << 20;

  GPU(Stream_t) stream_ = nullptr;
  GPU(Event_t) start_ = nullptr;
  GPU(Event_t) stop_ = nullptr;
  GPU(GraphExec_t) graph_ = nullptr;
  void* memory_ = nullptr;
  std::int64_t capacity_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_device(std::span<std::byte> /*shared*/) {
  return std::make_unique<GpuDevice>();
}

}  // namespace tightlane
