// What the program and a worker pass through shared memory. Both come from one build, so this has
// no version.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/case.h"
#include "tightlane/abi.h"

namespace tightlane::wire {

template <std::size_t kBytes>
struct Text {
  std::array<char, kBytes> letters;

  // Cuts what does not fit.
  void assign(std::string_view text) { letters[text.copy(letters.data(), kBytes - 1)] = '\0'; }
  std::string_view view() const { return {letters.data(), strnlen(letters.data(), kBytes)}; }
  const char* c_str() const { return letters.data(); }
};

using Name = Text<64>;
using Message = Text<TIGHTLANE_MESSAGE_BYTES>;

struct Argument {
  Name name;
  TightlaneKind kind;
  DType dtype;
  std::int32_t rank;
  std::array<std::int64_t, kMaxRank> shape;
  std::array<std::int64_t, kMaxRank> strides;
  std::int64_t offset;  // In bytes, from the start of the image that the call is made on.
  std::int64_t bytes;   // From the first element to the last, gaps included.
  bool on_host;
  // Of a far tensor, the shape and strides above are the kernel's. In the image its slabs lie
  // closer.
  std::array<std::int64_t, kMaxRank> image_shape;
  std::array<std::int64_t, kMaxRank> image_strides;
  std::int64_t far_slabs;
  std::int64_t slab_bytes;
  std::int64_t image_stride_bytes;
  std::int64_t far_stride_bytes;
  std::int64_t integer;
  double real;
  Name text;
};

enum class Verb : std::uint8_t {
  kCall,
  kCopy,
  kBeginCapture,
  kEndCapture,
  kReplay,
  kHold,
  kRelease
};

enum class Status : std::uint8_t { kNotRun, kOk, kRefused, kFailed, kOutOfBounds, kFellBack };

// Which of a kernel's functions a call runs.
struct Phases {
  bool setup;
  bool plan;
  bool run;
};

// A graph outlives the launches after it, and two calls can overlap, so a kernel has three states.
enum class State : std::uint8_t { kLaunch, kGraph, kOverlap };

// An image is one call's tensors with their guards. Addresses count from the start of the data.
struct Command {
  Verb verb;
  bool timed;
  std::int32_t first_argument;
  std::int32_t argument_count;
  std::int64_t image;   // Where a call's tensors are, or where a copy goes.
  std::int64_t source;  // Of a copy; for a call, the image that has its host tensors.
  std::int64_t bytes;
  std::uint64_t schedule;
  std::int32_t stream;
  std::int32_t workspace;  // See `Step`.
  std::uint8_t sentinel;
  std::uint32_t tuning;
  Phases phases;
  State state;

  Status status;
  double seconds;
  Message message;
};

inline constexpr int kStreams = 3;

inline constexpr int kMaxCommands = 16 * kMaxSteps;
inline constexpr int kMaxArguments = 64 * kMaxSteps;
inline constexpr int kCoverageBytes = 1 << 14;

struct Control {
  bool runs_references;  // The worker is to open no device; see reference_protocol.h.

  // Written by the worker as it starts.
  Text<256> device_name;
  std::int64_t announced_bytes;  // Of JSON at kAnnouncementOffset: the modules' kernels.

  Text<4096> last_words;             // Why the worker is about to exit.
  std::atomic<std::uint64_t> pulse;  // Rises while the worker makes progress, so it has not hung.

  // One batch of work for one kernel.
  std::int32_t kernel;
  bool on_host;
  bool wants_coverage;
  Text<TIGHTLANE_SETTINGS_BYTES> settings;  // In and out; see the ABI.
  std::int64_t shared_bytes;                // The data that goes to the device and comes back.
  std::int64_t device_bytes;                // That, and scratch images behind it.
  std::int32_t command_count;
  std::int32_t argument_count;
  std::array<Command, kMaxCommands> commands;
  std::array<Argument, kMaxArguments> arguments;
  std::array<std::uint8_t, kCoverageBytes> coverage;
};

inline constexpr std::int64_t kAnnouncementOffset = std::int64_t{1} << 30;
static_assert(sizeof(Control) < kAnnouncementOffset);

// The data lies far from both ends, so that on the CPU an offset that has wrapped still lands in
// memory that the worker watches.
inline constexpr std::int64_t kDataOffset = std::int64_t{17} << 30;
inline constexpr std::int64_t kSparseOffset = 2 * kDataOffset + 2 * kMaxCaseBytes;
inline constexpr std::int64_t kSharedBytes = kSparseOffset + kMaxFarBytes + kDataOffset;
inline constexpr std::int64_t kAlignment = 256;

constexpr std::int64_t aligned(std::int64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace tightlane::wire
