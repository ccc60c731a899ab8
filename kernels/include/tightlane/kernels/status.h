#pragma once

#include <cstdint>

namespace tightlane::kernels {

// The result of a call. It holds its message in place, so that no call allocates.
class [[nodiscard]] Status {
 public:
  enum class Code : uint8_t {
    kOk,
    kRefused,  // Invalid or unsupported input; nothing was written.
    kFailed,   // The device's runtime reported an error.
  };

  Status() = default;
  __attribute__((format(printf, 1, 2))) static Status refused(const char* format, ...);
  static Status failed(const char* cause);

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const char* message() const { return message_; }

 private:
  Code code_ = Code::kOk;
  char message_[255] = {};
};

}  // namespace tightlane::kernels
