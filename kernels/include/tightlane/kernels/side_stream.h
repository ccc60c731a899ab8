#pragma once

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

namespace tightlane::kernels {

// A non-blocking stream for work beside the caller's, on the device that is current when it is
// made. One host thread may use it at a time.
class SideStream {
 public:
  SideStream();
  ~SideStream();  // NOLINT(performance-trivially-destructible): only the CPU's owns nothing.
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  Stream stream() const { return stream_; }

  // Neither blocks the host, and both report a failure to make the stream.
  Status fork_from(Stream caller);  // Later work here runs after the caller's work so far.
  Status join_into(Stream caller);  // The caller's later work runs after the work here so far.

 private:
  Status order(Stream waiting, Stream awaited);

  Stream stream_ = nullptr;
  void* event_ = nullptr;
  Status creation_;
};

}  // namespace tightlane::kernels
