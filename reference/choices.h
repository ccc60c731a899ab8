#pragma once

#include <cstdint>
#include <span>

#include "core/random.h"

namespace tightlane {

inline constexpr int kChoiceBytes = 256;

// The stream from which a case is drawn. Any bytes give a valid case; past the end, all are 0.
class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  std::int64_t below(std::int64_t count) {
    std::uint64_t number = 0;
    // Bits to spare keep the remainder close to uniform.
    for (std::int64_t range = 1; range < 8 * count; range *= 256) number = number << 8 | next();
    return static_cast<std::int64_t>(number % static_cast<std::uint64_t>(count));
  }
  bool one_in(std::int64_t count) { return below(count) == count - 1; }

  // For bulk values, which would waste a fuzzer's time.
  Random fork() {
    std::uint64_t seed = 0;
    for (int byte = 0; byte < 4; ++byte) seed = seed << 8 | next();
    return Random(seed);
  }

 private:
  std::uint8_t next() { return used_ < bytes_.size() ? bytes_[used_++] : 0; }

  std::span<const std::uint8_t> bytes_;
  std::size_t used_ = 0;
};

}  // namespace tightlane
