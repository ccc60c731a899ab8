#include "core/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace tightlane {
namespace {

std::atomic<int> received = 0;

void handle_with(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, handler);
}

}  // namespace

void catch_interrupts() {
  handle_with([](int number) {
    received = number;
    handle_with(SIG_DFL);
  });
}

int interrupt() { return received; }

void ignore_interrupts() { handle_with(SIG_IGN); }

}  // namespace tightlane
