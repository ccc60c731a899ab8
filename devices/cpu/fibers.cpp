#include "devices/cpu/fibers.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/random.h"
#include "devices/device.h"

namespace tightlane::cpu {
namespace {

namespace context = boost::context::detail;

constexpr int kMaxThreads = 1024;
constexpr int kMaxLanes = 64;
constexpr std::size_t kMaxSharedBytes = std::size_t{227} << 10;
constexpr std::size_t kStackBytes = std::size_t{128} << 10;
constexpr std::size_t kGuardBytes = 4096;

struct Wave;

struct Thread {
  context::fcontext_t context = nullptr;  // Null until it first waits.
  std::byte* stack = nullptr;
  TightlaneDim3 index{};
  Wave* wave = nullptr;
  int lane = 0;
};

// Threads that go on together once all that are alive have arrived.
struct Meeting {
  int alive = 0;
  std::vector<Thread*> waiting;
};

struct Wave : Meeting {
  // A lane can be one exchange ahead of the others, and no more.
  std::array<std::array<std::uint64_t, kMaxLanes>, 2> values{};
  int round = 0;
};

TightlaneDim3 position_in(const TightlaneDim3& size, std::uint64_t index) {
  return {static_cast<std::uint32_t>(index % size.x),
          static_cast<std::uint32_t>(index / size.x % size.y),
          static_cast<std::uint32_t>(index / size.x / size.y)};
}

std::uint64_t volume(const TightlaneDim3& size) { return std::uint64_t{size.x} * size.y * size.z; }

class Executor {
 public:
  void run(const TightlaneCpuLaunch& grid, std::uint64_t schedule) {
    launch = &grid;
    Random random(schedule);
    const auto thread_count = static_cast<int>(volume(grid.block));
    order_.clear();
    for (int index = thread_count - 1; index >= 0; --index) {
      threads_[index] = {.index = position_in(grid.block, index),
                         .wave = &waves_[index / grid.wave_size],
                         .lane = index % grid.wave_size};
      order_.push_back(&threads_[index]);
    }
    // A step that shares no factor with the count visits every block, with no list of them.
    const std::uint64_t blocks = volume(grid.grid);
    std::uint64_t step = 1;
    std::uint64_t next = 0;
    if (schedule != 0) {
      random.shuffle(order_);
      next = random.next() % blocks;
      step = random.next() % blocks;
      while (std::gcd(step, blocks) != 1) ++step;
    }
    for (std::uint64_t done = 0; done < blocks; ++done, next = (next + step) % blocks) {
      block_index = position_in(grid.grid, next);
      run_block();
    }
    launch = nullptr;
  }

  void barrier() { meet(block_); }

  const std::uint64_t* exchange(std::uint64_t value) {
    Wave& wave = *current->wave;
    auto& values = wave.values[wave.round % 2];
    values[current->lane] = value;
    if (meet(wave)) ++wave.round;
    return values.data();
  }

  const TightlaneCpuLaunch* launch = nullptr;
  Thread* current = &host_;
  TightlaneDim3 block_index{};
  alignas(256) std::array<std::byte, kMaxSharedBytes> dynamic_shared{};

 private:
  void run_block() {
    std::memset(dynamic_shared.data(), 0xFF, launch->shared_bytes);
    for (Thread* thread : order_) {
      thread->context = nullptr;
      ++thread->wave->alive;
    }
    block_.alive = static_cast<int>(order_.size());
    ready_ = order_;
    switch_to(take_ready());
  }

  // Returns true in the thread that arrives last.
  bool meet(Meeting& meeting) {
    if (std::ssize(meeting.waiting) + 1 == meeting.alive) {
      release(meeting);
      return true;
    }
    meeting.waiting.push_back(current);
    switch_to(take_ready());
    return false;
  }

  // The newest run first, so a wave runs as far ahead as it may and shows a missing barrier.
  void release(Meeting& meeting) {
    ready_.insert(ready_.end(), meeting.waiting.rbegin(), meeting.waiting.rend());
    meeting.waiting.clear();
  }

  // Returns whether the rest were only waiting for this thread.
  bool leave(Meeting& meeting) {
    --meeting.alive;
    if (meeting.alive == 0 || std::ssize(meeting.waiting) != meeting.alive) return false;
    release(meeting);
    return true;
  }

  Thread* take_ready() {
    if (ready_.empty()) {
      if (block_.alive == 0) return &host_;
      end_worker(fmt::format("{} waits at a barrier or shuffle that others never reach",
                             running_thread()));
    }
    Thread* thread = ready_.back();
    ready_.pop_back();
    return thread;
  }

  void switch_to(Thread* next) {
    Thread* previous = current;
    current = next;
    if (next->context == nullptr) {
      next->stack = take_stack();
      next->context = context::make_fcontext(next->stack, kStackBytes / 2, run_fiber);
    }
    note_switch(context::jump_fcontext(next->context, previous));
  }

  static void note_switch(context::transfer_t from) {
    static_cast<Thread*>(from.data)->context = from.fctx;
  }

  static void run_fiber(context::transfer_t from);

  // A thread that ends hands its stack to one that has not started, with no switch.
  void run_threads() {
    while (true) {
      launch->body(launch->closure);
      if (leave(*current->wave)) ++current->wave->round;
      leave(block_);
      Thread* next = take_ready();
      if (next->context != nullptr) {
        free_stacks_.push_back(current->stack);
        return switch_to(next);
      }
      next->stack = current->stack;
      current = next;
    }
  }

  std::byte* take_stack() {
    if (!free_stacks_.empty()) {
      std::byte* top = free_stacks_.back();
      free_stacks_.pop_back();
      return top;
    }
    void* memory = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) end_worker("there is no memory for a thread's stack");
    mprotect(memory, kGuardBytes, PROT_NONE);
    // Staggered, or every stack's hot end would fall in the same few cache sets.
    stagger_ = (stagger_ + 448) % 4096;
    return static_cast<std::byte*>(memory) + kGuardBytes + kStackBytes - stagger_;
  }

  Thread host_;
  std::array<Thread, kMaxThreads> threads_;
  std::array<Wave, kMaxThreads / 32> waves_;
  Meeting block_;
  std::vector<Thread*> order_;  // Last first, as `ready_` is.
  std::vector<Thread*> ready_;
  std::vector<std::byte*> free_stacks_;
  std::size_t stagger_ = 0;
};

Executor executor;

void Executor::run_fiber(context::transfer_t from) {
  note_switch(from);
  executor.run_threads();
}

}  // namespace

const char* launch_error(const TightlaneCpuLaunch& launch) {
  if (volume(launch.grid) == 0 || volume(launch.block) == 0) return "the grid or block is empty";
  if (launch.grid.x > INT32_MAX || launch.grid.y > 65535 || launch.grid.z > 65535) {
    return "the grid is larger than (2^31 - 1, 65535, 65535)";
  }
  if (launch.block.x > kMaxThreads || launch.block.y > kMaxThreads || launch.block.z > 64 ||
      volume(launch.block) > kMaxThreads) {
    return "the block has more than 1024 threads, or more than 64 along z";
  }
  if (launch.shared_bytes > kMaxSharedBytes)
    return "the block asks for over 227 KiB of shared memory";
  if (launch.wave_size != 32 && launch.wave_size != kMaxLanes) return "a wave has 32 or 64 lanes";
  return nullptr;
}

void run_grid(const TightlaneCpuLaunch& launch, std::uint64_t schedule) {
  executor.run(launch, schedule);
}

std::string running_thread() {
  if (executor.launch == nullptr) return "host code";
  const TightlaneDim3& thread = executor.current->index;
  const TightlaneDim3& block = executor.block_index;
  return fmt::format("thread ({}, {}, {}) of block ({}, {}, {})", thread.x, thread.y, thread.z,
                     block.x, block.y, block.z);
}

}  // namespace tightlane::cpu

using tightlane::cpu::executor;

TightlaneDim3 tightlane_cpu_thread_index() { return executor.current->index; }
TightlaneDim3 tightlane_cpu_block_index() { return executor.block_index; }
TightlaneDim3 tightlane_cpu_block_size() { return executor.launch->block; }
TightlaneDim3 tightlane_cpu_grid_size() { return executor.launch->grid; }
void* tightlane_cpu_dynamic_shared() { return executor.dynamic_shared.data(); }
void tightlane_cpu_barrier() { executor.barrier(); }
const uint64_t* tightlane_cpu_exchange(uint64_t value) { return executor.exchange(value); }
