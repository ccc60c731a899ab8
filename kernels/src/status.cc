#include "tightlane/kernels/status.h"

#include <cstdarg>
#include <cstdio>

namespace tightlane::kernels {

Status Status::refused(const char* format, ...) {
  Status status;
  status.code_ = Code::kRefused;
  va_list values;
  va_start(values, format);
  std::vsnprintf(status.message_, sizeof(status.message_), format, values);
  va_end(values);
  return status;
}

Status Status::failed(const char* cause) {
  Status status;
  status.code_ = Code::kFailed;
  std::snprintf(status.message_, sizeof(status.message_), "launch failed: %s", cause);
  return status;
}

}  // namespace tightlane::kernels
