// The CPU executor with no worker, for a program that links the cpu kernel library itself.
#include <cstdio>
#include <cstdlib>

#include "devices/device.h"

namespace tightlane {
namespace {

// It has no shared memory, so no access is watched.
const std::unique_ptr<Device> kExecutor = open_device({});

}  // namespace

void end_worker(std::string_view last_words) {
  std::fprintf(stderr, "tightlane: %.*s\n", static_cast<int>(last_words.size()), last_words.data());
  std::abort();
}

}  // namespace tightlane

// NOLINTNEXTLINE(readability-identifier-naming): the compiler's name.
extern "C" void __sanitizer_cov_8bit_counters_init(std::uint8_t* /*begin*/, std::uint8_t* /*end*/) {
}
