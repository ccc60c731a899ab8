// mutator FLAGS...: libFuzzer, with the driver that started it as its target.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/process.h"
#include "fuzz/mutator_link.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*target)(const std::uint8_t*, std::size_t));
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using tightlane::kChoiceBytes;

[[gnu::used, gnu::retain,
  gnu::section("__libfuzzer_extra_counters")]] alignas(64) tightlane::Counters counters;
tightlane::MutatorLink* shared = nullptr;

int propose(const std::uint8_t* data, std::size_t size) {
  shared->choices.fill(0);
  std::copy_n(data, std::min<std::size_t>(size, kChoiceBytes), shared->choices.begin());
  if (!tightlane::yield_to_parent()) _exit(0);
  counters = shared->counters;
  return 0;
}

}  // namespace

// Inputs keep one length. Some are wholly new: a fault often needs no new branch, only a rare
// value.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t /*most*/, unsigned seed) {
  if (shared->is_dictated) {
    std::ranges::copy(shared->choices, data);
    return kChoiceBytes;
  }
  tightlane::Random random(seed);
  const std::size_t kept =
      size < kChoiceBytes || random.one_in(3) ? 0 : LLVMFuzzerMutate(data, size, kChoiceBytes);
  std::generate(data + kept, data + kChoiceBytes,
                [&] { return static_cast<std::uint8_t>(random.next()); });
  return kChoiceBytes;
}
// NOLINTEND(readability-identifier-naming)

int main(int argc, char** argv) {
  try {
    const tightlane::SharedMemory memory = tightlane::SharedMemory::inherit();
    shared = reinterpret_cast<tightlane::MutatorLink*>(memory.data());
    // The driver has the progress line.
    if (std::freopen("/dev/null", "w", stderr) == nullptr) return 2;
    return LLVMFuzzerRunDriver(&argc, &argv, propose);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 2;
  }
}
