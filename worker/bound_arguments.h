// One call's arguments in the form of the C ABI.
#pragma once

#include <span>
#include <vector>

#include "core/protocol.h"

namespace tightlane {

class BoundArguments {
 public:
  // `addresses` has an entry for each argument, or none if only shapes are asked about.
  BoundArguments(std::span<wire::Argument> arguments, std::span<std::byte* const> addresses,
                 std::byte* host_image, DLDeviceType device_type);
  BoundArguments(const BoundArguments&) = delete;
  BoundArguments& operator=(const BoundArguments&) = delete;

  void add_workspace(std::span<std::byte> workspace);
  TightlaneCall call(const TightlaneKernel& kernel) {
    return {.arguments = bound_.data(),
            .argument_count = static_cast<std::int32_t>(bound_.size()),
            .message = message.letters.data(),
            .context = kernel.context};
  }

  wire::Message message{};

 private:
  DLDeviceType device_type_;
  std::vector<TightlaneArgument> bound_;
  std::int64_t workspace_length_ = 0;
  std::int64_t workspace_stride_ = 1;
};

}  // namespace tightlane
