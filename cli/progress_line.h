#pragma once

#include "fuzz/campaign.h"

namespace tightlane {

// On a terminal it rewrites one line of standard error. In a log it adds a line now and then.
class ProgressLine {
 public:
  explicit ProgressLine(std::size_t kernels);
  ~ProgressLine() { clear(); }

  void show(const Progress& progress);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t kernels_;
  bool is_terminal_;
  bool is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace tightlane
