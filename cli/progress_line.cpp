#include "cli/progress_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include "suites/wording.h"

namespace tightlane {

ProgressLine::ProgressLine(std::size_t kernels)
    : kernels_(kernels), is_terminal_(isatty(STDERR_FILENO) == 1) {}

void ProgressLine::show(const Progress& progress) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (now - last_ < (is_terminal_ ? 100ms : 5000ms)) return;
  last_ = now;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  clear();
  const std::string text = fmt::format(
      "{:.0f} s: {} cases, {:.0f} a second, {} of {} kernels done, {}{}", seconds, progress.cases,
      static_cast<double>(progress.cases) / seconds, progress.finished_kernels, kernels_,
      plural(progress.findings, "finding"), is_terminal_ ? "" : "\n");
  std::fputs(text.c_str(), stderr);
  is_shown_ = is_terminal_;
}

void ProgressLine::clear() {
  if (is_shown_) std::fputs("\r\033[K", stderr);
  is_shown_ = false;
}

}  // namespace tightlane
