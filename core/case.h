#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/call.h"

namespace tightlane {

using Conventions = std::map<std::string, std::string, std::less<>>;

enum class Action : std::uint8_t {
  kLaunch,
  kCapture,  // Records a graph, and runs it.
  kReplay,   // Writes this step's contents into the last captured buffers, and runs that graph.
  kLate,     // The contents arrive late on the call's stream, and are read back on it at once.
  kOverlap,  // As the late step before it, and at the same time, on a second stream.
};

inline constexpr std::array<std::string_view, 5> kActionNames{"launch", "capture", "replay", "late",
                                                              "overlap"};
constexpr std::string_view name_of(Action action) { return kActionNames[static_cast<int>(action)]; }

inline constexpr std::uint8_t kDefaultSentinel = 0xFF;  // NaN in every float format but fnuz.
inline constexpr std::uint8_t kDefaultDeadFill = 0xA5;  // Small and finite, but not zero.
inline constexpr int kLeftOver = -1;  // As a workspace: what the step before left in it.
inline constexpr int kMaxSteps = 256;
inline constexpr std::int64_t kMaxCaseBytes = std::int64_t{16} << 30;

struct Step {
  Action action = Action::kLaunch;
  Call call;
  std::uint8_t sentinel = kDefaultSentinel;   // Fills pure outputs before the call.
  std::uint8_t dead_fill = kDefaultDeadFill;  // Fills guards and gaps.
  std::uint64_t schedule = 0;                 // Seeds the CPU's order of blocks and threads.
  int workspace = 0;                          // The byte that fills it, or kLeftOver.
  std::uint32_t tuning = 0;                   // Picks among a kernel's configurations.
  Call expected;                              // Golden cases alone: tensors after the call.

  bool operator==(const Step&) const = default;
};

struct Case {
  std::string op;
  std::string kernel;       // The kernel that it was made for, if any.
  Conventions conventions;  // Under which `expected` holds.
  std::vector<Step> steps;
  std::vector<std::uint8_t> choices;  // In a corpus: what the generator drew it from.
  std::string settings;               // What the kernel chose by `tuning`, in its own words.

  std::int64_t placed_bytes() const;
  // Equal for cases that give a kernel the same work.
  std::uint64_t fingerprint() const;
  // Whether every replay follows a capture of the same shapes and scalars, every overlap a late
  // step, and every left-over workspace a step.
  bool steps_fit() const;
};

}  // namespace tightlane
