#include <condition_variable>
#include <mutex>

#include "devices/gpu/block_cache.h"
#include "devices/gpu/runtime.h"
#include "devices/gpu/sparse_memory.h"

namespace tightlane {
namespace {

// Blocks the streams that wait at it. It opens by itself, since a kernel may wait for its stream.
class Gate {
 public:
  void set_open(bool open) {
    const std::lock_guard lock(mutex_);
    is_open_ = open;
    opened_.notify_all();
  }

  static void wait(GPU(Stream_t) /*stream*/, GPU(Error_t) /*status*/, void* self) {
    Gate& gate = *static_cast<Gate*>(self);
    std::unique_lock lock(gate.mutex_);
    gate.opened_.wait_for(lock, std::chrono::milliseconds(5), [&] { return gate.is_open_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool is_open_ = true;
};

class PinnedBuffer {
 public:
  // Earlier contents may be lost.
  std::byte* reserve(std::size_t bytes) {
    if (bytes > bytes_) {
      if (memory_ != nullptr) check(free_pinned(memory_));
      bytes_ = std::max<std::size_t>(bytes, 8 << 20);
      check(allocate_pinned(&memory_, bytes_));
    }
    return static_cast<std::byte*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  std::size_t bytes_ = 0;
};

DeviceProperties properties() {
  DeviceProperties properties{};
  check(GPU(GetDeviceProperties)(&properties, 0));
  return properties;
}

// The driver frees its handles as the worker exits, which is the only way that it ends.
class GpuDevice : public Device {
 public:
  GpuDevice() {
    int count = 0;
    check(GPU(GetDeviceCount)(&count));
    for (GPU(Stream_t) & each : streams_) {
      check(GPU(StreamCreateWithFlags)(
          &each, &each == streams_.data() ? GPU(StreamDefault) : GPU(StreamNonBlocking)));
    }
    stream_ = streams_[0];
    check(GPU(EventCreate)(&start_));
    check(GPU(EventCreate)(&stop_));
  }

  std::string name() const override { return properties().name; }
  std::string architecture() const override { return architecture_of(properties()); }
  void select_stream(int index) override { stream_ = streams_.at(index); }
  void* stream() override { return stream_; }

  void synchronize() override { check(GPU(DeviceSynchronize)()); }

  void hold() override {
    synchronize();
    gate_.set_open(false);
    check(GPU(StreamAddCallback)(streams_[1], Gate::wait, &gate_, 0));
    check(GPU(EventRecord)(start_, streams_[1]));
    check(GPU(StreamWaitEvent)(streams_[2], start_, 0));
  }

  void release() override {
    check(GPU(StreamSynchronize)(nullptr));  // Work that went there by mistake runs too early.
    gate_.set_open(true);
    synchronize();
  }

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
    synchronize();
    check(GPU(Memcpy)(data.data(), memory_, data.size(), GPU(MemcpyDeviceToHost)));
  }

  std::byte* pin(std::span<std::byte> data) override {
    return static_cast<std::byte*>(
        std::memcpy(pinned_.reserve(data.size()), data.data(), data.size()));
  }

  std::byte* allocate(std::int64_t bytes, std::uint8_t fill, void* stream) override {
    std::byte* block = blocks_.take(bytes);
    // After a fault, or in a capture that is already spoilt, the framework's next call fails too.
    if (block != nullptr)
      failure_of(GPU(MemsetAsync)(block, fill, bytes, static_cast<GPU(Stream_t)>(stream)));
    return block;
  }

  void free(std::byte* block, std::int64_t bytes) override { blocks_.give_back(block, bytes); }

  void read(std::span<const std::byte* const> places, std::span<std::byte> target) override {
    synchronize();
    std::byte* staged = staging_.reserve(target.size());
    const std::size_t bytes = target.size() / places.size();
    for (std::size_t index = 0; index < places.size(); ++index) {
      check(GPU(MemcpyAsync)(staged + index * bytes, places[index], bytes, GPU(MemcpyDeviceToHost),
                             stream_));
    }
    synchronize();
    std::memcpy(target.data(), staged, target.size());
  }

  void with_sparse(std::span<const Slabs> slabs,
                   const std::function<void(std::byte*)>& work) override {
    with_sparse_memory(slabs, work);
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

  std::array<GPU(Stream_t), wire::kStreams> streams_{};
  GPU(Stream_t) stream_ = nullptr;
  Gate gate_;
  PinnedBuffer pinned_;
  PinnedBuffer staging_;
  BlockCache blocks_;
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
