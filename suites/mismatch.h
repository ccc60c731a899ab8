#pragma once

#include <optional>
#include <string>

#include "reference/batch.h"

namespace tightlane {

enum class Symptom : std::uint8_t {
  kWrong,
  kBrokenRule,
  kSkewed,   // The frequencies of many draws.
  kDiffers,  // From the same request's result in another step.
  kUnwritten,
  kStray,
  kAccepted,  // Invalid input.
  kRefused,   // Valid input, by a kernel that may refuse none.
  kSilentRefusal,
  kLacksArguments,
  kOutOfBounds,
  kFailed,  // The kernel says so.
  kCrash,
  kHang,
};

// The first thing that is wrong with a case.
struct Mismatch {
  Symptom symptom = Symptom::kWrong;
  int step = 0;
  int argument = -1;  // In the step's call; -1 if no tensor is at fault.
  std::int64_t element = -1;
  std::int64_t request = kNoRequest;

  Code got = 0;
  double expected = 0;
  std::optional<Code> expected_code;  // Set if the fate is exact.
  double bound = 0;
  int other_step = 0;
  std::int64_t other_element = -1;

  std::string note;
  std::string stray_access;  // What the CPU executor saw, if anything.
  std::int64_t wrong_elements = 0;
  std::int64_t judged_elements = 0;

  bool concerns_refusal() const {
    return symptom == Symptom::kAccepted || symptom == Symptom::kRefused ||
           symptom == Symptom::kSilentRefusal;
  }
  bool ends_worker() const { return symptom == Symptom::kCrash || symptom == Symptom::kHang; }
};

struct Accuracy {
  std::int64_t owed = 0;
  std::int64_t judged = 0;
  std::int64_t sharp = 0;
  double worst_error_over_bound = 0;

  void add(const Accuracy& other) {
    owed += other.owed;
    judged += other.judged;
    sharp += other.sharp;
    worst_error_over_bound = std::max(worst_error_over_bound, other.worst_error_over_bound);
  }
};

}  // namespace tightlane
