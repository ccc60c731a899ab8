// What the program and a worker pass through shared memory. Both come from one build, so this has
// no version.
#pragma once

#include <algorithm>
#include <array>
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

struct Kernel {
  std::int32_t module;
  Text<256> name;
  Name op;
  Text<4096> declaration;
};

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
  // A far tensor's strides are the kernel's. In the image its slabs lie closer.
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

enum class Status : std::uint8_t { kNotRun, kOk, kRefused, kFailed, kOutOfBounds };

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

  Status status;
  double seconds;
  Message message;
};

inline constexpr int kStreams = 3;
inline constexpr int kMaxKernels = 1024;
inline constexpr int kMaxCommands = 16 * kMaxSteps;
inline constexpr int kMaxArguments = 64 * kMaxSteps;
inline constexpr int kCoverageBytes = 1 << 14;

struct Control {
  // Written by the worker as it starts.
  Text<256> device_name;
  std::int32_t kernel_count;
  std::array<Kernel, kMaxKernels> kernels;

  Text<1024> last_words;  // Why the worker is about to exit.

  // One batch of work for one kernel.
  std::int32_t kernel;
  bool on_host;
  bool wants_coverage;
  std::int64_t shared_bytes;  // The data that goes to the device and comes back.
  std::int64_t device_bytes;  // That, and scratch images behind it.
  std::int32_t command_count;
  std::int32_t argument_count;
  std::array<Command, kMaxCommands> commands;
  std::array<Argument, kMaxArguments> arguments;
  std::array<std::uint8_t, kCoverageBytes> coverage;
};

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
