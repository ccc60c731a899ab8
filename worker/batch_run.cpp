#include "worker/batch_run.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"

namespace tightlane {
namespace {

class BatchRun {
 public:
  BatchRun(wire::Control& control, std::byte* data, const LoadedKernel& kernel, Device& device,
           DLDeviceType device_type)
      : control_(control),
        commands_(std::span(control.commands).first(control.command_count)),
        // A copy, because the shared one lies where a kernel may not read.
        arguments_(control.arguments.begin(), control.arguments.begin() + control.argument_count),
        data_(data, control.shared_bytes),
        kernel_(*kernel.kernel),
        device_(device),
        device_type_(control.on_host ? kDLCPU : device_type) {}

  void run() {
    for (const wire::Command& command : commands_) {
      if (command.verb == wire::Verb::kCall) {
        workspace_capacity_ = std::max(workspace_capacity_, workspace_bytes(command));
      }
    }
    if (workspace_capacity_ > kMaxCaseBytes) {
      throw Error("it asks for a workspace of {} bytes", workspace_capacity_);
    }
    memory_ = control_.on_host ? data_.data()
                               : device_.upload(data_, workspace_offset() + workspace_capacity_);
    for (wire::Command& command : commands_) {
      device_.set_schedule(command.schedule);
      const auto work = [&] { execute(command); };
      if (!command.timed) {
        work();
      } else {
        command.seconds = control_.on_host ? host_seconds_for(work) : device_.seconds_for(work);
      }
      if (const std::string stray = device_.take_stray_access(); !stray.empty()) {
        command.status = wire::Status::kOutOfBounds;
        command.message.assign(stray);
      }
    }
    if (!control_.on_host) device_.download(data_);
  }

 private:
  std::int64_t workspace_offset() const { return control_.device_bytes + wire::kAlignment; }

  void execute(wire::Command& command) {
    std::string failure;
    switch (command.verb) {
      case wire::Verb::kCall:
        return call(command);
      case wire::Verb::kCopy:
        device_.copy(memory_ + command.image, memory_ + command.source, command.bytes);
        break;
      case wire::Verb::kBeginCapture:
        device_.begin_capture();
        capturing_ = true;
        break;
      case wire::Verb::kEndCapture:
        failure = device_.end_capture();
        capturing_ = false;
        break;
      case wire::Verb::kReplay:
        if (!command.timed) soil(captured_workspace_);
        failure = device_.replay();
        break;
    }
    command.status = failure.empty() ? wire::Status::kOk : wire::Status::kFailed;
    command.message.assign(failure);
  }

  // Always the same dirt, so that a case does not depend on the one before.
  void soil(std::span<std::byte> workspace) {
    if (control_.on_host) {
      std::ranges::fill(workspace, std::byte{0xFF});
    } else if (!workspace.empty()) {
      device_.fill(workspace, 0xFF);
    }
  }

  std::span<wire::Argument> arguments_of(const wire::Command& command) {
    return std::span(arguments_).subspan(command.first_argument, command.argument_count);
  }

  DLTensor tensor_at(std::byte* data, wire::Argument& tensor) const {
    const Format& format = format_of(tensor.dtype);
    return {.data = tensor.bytes > 0 ? data : nullptr,
            .device = {device_type_, 0},
            .ndim = tensor.rank,
            .dtype = {format.dlpack_code, static_cast<std::uint8_t>(8 * format.bytes), 1},
            .shape = tensor.shape.data(),
            .strides = tensor.strides.data()};
  }

  // With no `image`, tensors have no data.
  void bind(const wire::Command& command, std::byte* image) {
    bound_.clear();
    for (wire::Argument& argument : arguments_of(command)) {
      bound_.push_back({argument.name.c_str(), argument.kind,
                        tensor_at(image != nullptr ? image + argument.offset : nullptr, argument),
                        argument.integer, argument.real, argument.text.c_str()});
    }
    message_.assign({});
  }

  TightlaneCall bound_call() {
    return {bound_.data(), static_cast<std::int32_t>(bound_.size()), device_.stream(),
            message_.letters.data()};
  }

  std::int64_t workspace_bytes(const wire::Command& command) {
    if (kernel_.workspace_bytes == nullptr) return 0;
    bind(command, nullptr);
    const TightlaneCall shapes = bound_call();
    return std::max<std::int64_t>(kernel_.workspace_bytes(&shapes), 0);
  }

  void call(wire::Command& command) {
    std::int64_t length = std::min(workspace_bytes(command), workspace_capacity_);
    std::int64_t stride = 1;
    const std::span workspace(memory_ + workspace_offset(), length);
    bind(command, memory_ + command.image);
    if (kernel_.workspace_bytes != nullptr) {
      const DLTensor tensor{workspace.data(), {device_type_, 0}, 1, {kDLUInt, 8, 1},
                            &length,          &stride,           0};
      bound_.push_back({.name = "workspace", .kind = kTightlaneTensor, .tensor = tensor});
    }
    if (capturing_) {
      captured_workspace_ = workspace;
    } else {
      soil(workspace);
    }
    device_.watch(
        {arguments_of(command), std::span(memory_ + command.image, command.bytes), workspace});

    const TightlaneCall call = bound_call();
    std::int32_t status = kTightlaneFailed;
    try {
      status = kernel_.run(&call);
    } catch (const std::exception& exception) {
      message_.assign(fmt::format("it threw an exception: {}", exception.what()));
    }
    command.status = status == kTightlaneOk        ? wire::Status::kOk
                     : status == kTightlaneRefused ? wire::Status::kRefused
                                                   : wire::Status::kFailed;
    command.message.assign(message_.view());
  }

  wire::Control& control_;
  std::span<wire::Command> commands_;
  std::vector<wire::Argument> arguments_;
  std::span<std::byte> data_;
  const TightlaneKernel& kernel_;
  Device& device_;
  DLDeviceType device_type_;
  std::byte* memory_ = nullptr;
  std::int64_t workspace_capacity_ = 0;
  std::span<std::byte> captured_workspace_;
  bool capturing_ = false;
  std::vector<TightlaneArgument> bound_;
  wire::Message message_{};
};

}  // namespace

void run_batch(wire::Control& control, std::byte* data, const LoadedKernel& kernel, Device& device,
               DLDeviceType device_type) {
  if (control.wants_coverage) std::ranges::fill(kernel.branch_counters, 0);
  BatchRun(control, data, kernel, device, device_type).run();
  if (!control.wants_coverage) return;
  control.coverage.fill(0);
  for (std::size_t begin = 0; begin < kernel.branch_counters.size();
       begin += wire::kCoverageBytes) {
    const auto rest = kernel.branch_counters.subspan(begin);
    std::ranges::transform(rest, control.coverage, control.coverage.begin(),
                           std::bit_or<std::uint8_t>());
  }
}

}  // namespace tightlane
