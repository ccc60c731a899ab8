#include "devices/cpu/streams.h"

namespace tightlane::cpu {

void Streams::enqueue(const void* stream, std::function<void()> work) {
  Queue& queue = queues_[stream];
  queue.pending.push_back(std::move(work));
  ++queue.enqueued;
}

void Streams::wait(const void* waiting, const void* awaited) {
  Queue& queue = queues_[awaited];
  enqueue(waiting, [&queue, count = queue.enqueued] { run_until(queue, count); });
}

void Streams::run_until(Queue& queue, std::size_t count) {
  while (queue.enqueued - queue.pending.size() < count) {
    const std::function<void()> work = std::move(queue.pending.front());
    queue.pending.pop_front();
    work();
  }
}

void Streams::finish_all(std::span<const void* const> leading) {
  for (bool has_run = true; has_run;) {
    has_run = false;
    for (const void* stream : leading) {
      Queue& queue = queues_[stream];
      if (queue.pending.empty()) continue;
      run_until(queue, queue.enqueued - queue.pending.size() + 1);
      has_run = true;
    }
  }
  for (auto& [stream, queue] : queues_) run_until(queue, queue.enqueued);
}

}  // namespace tightlane::cpu
