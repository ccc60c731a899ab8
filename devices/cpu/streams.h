// Queues of work that runs as late as the waits between them allow, so that a missing wait shows.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>

namespace tightlane::cpu {

class Streams {
 public:
  void enqueue(const void* stream, std::function<void()> work);
  // Later work on `waiting` runs after all work so far on `awaited`.
  void wait(const void* waiting, const void* awaited);
  void finish(const void* stream) { run_until(queues_[stream], queues_[stream].enqueued); }
  // `leading` take turns, a piece of work each, and all other streams come after them.
  void finish_all(std::span<const void* const> leading);

 private:
  struct Queue {
    std::deque<std::function<void()>> pending;
    std::size_t enqueued = 0;
  };

  static void run_until(Queue& queue, std::size_t count);

  std::map<const void*, Queue> queues_;
};

}  // namespace tightlane::cpu
