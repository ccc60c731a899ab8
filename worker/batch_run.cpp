#include "worker/batch_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "worker/bound_arguments.h"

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
    workspace_capacity_ = wire::aligned(workspace_capacity_);
    device_.select_stream(0);
    memory_ =
        control_.on_host ? data_.data() : device_.upload(data_, workspace_offset(wire::kStreams));
    const bool needs_pinning =
        !control_.on_host && std::ranges::any_of(arguments_, &wire::Argument::on_host);
    host_memory_ = needs_pinning ? device_.pin(data_) : data_.data();
    for (wire::Command& command : commands_) {
      device_.set_schedule(command.schedule);
      device_.select_stream(command.stream);
      const auto work = [&] { execute(command); };
      if (!command.timed) {
        work();
      } else {
        command.seconds = control_.on_host ? host_seconds_for(work) : device_.seconds_for(work);
      }
      device_.end_command();
      if (const std::string stray = device_.take_stray_access(); !stray.empty()) {
        command.status = wire::Status::kOutOfBounds;
        command.message.assign(stray);
      }
    }
    if (!control_.on_host) device_.download(data_);
  }

 private:
  // Streams 0 and 1 never run together, so they share one.
  std::int64_t workspace_offset(int stream) const {
    return control_.device_bytes + wire::kAlignment + std::max(stream - 1, 0) * workspace_capacity_;
  }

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
        if (!command.timed) prepare(command, captured_workspace_);
        failure = device_.replay();
        break;
      case wire::Verb::kHold:
        device_.hold();
        break;
      case wire::Verb::kRelease:
        device_.release();
        break;
    }
    command.status = failure.empty() ? wire::Status::kOk : wire::Status::kFailed;
    command.message.assign(failure);
  }

  // What is left over goes on as it was first filled, so that no case depends on the one before.
  void prepare(const wire::Command& command, std::span<std::byte> workspace) {
    auto& [filled, byte] = workspace_states_.at(std::max(command.stream - 1, 0));
    if (command.workspace != kLeftOver) {
      filled = 0;
      byte = command.workspace;
    }
    if (filled >= workspace.size()) return;
    const std::span<std::byte> rest = workspace.subspan(std::exchange(filled, workspace.size()));
    if (control_.on_host) {
      std::ranges::fill(rest, std::byte{byte});
    } else {
      device_.fill(rest, byte);
    }
  }

  std::span<wire::Argument> arguments_of(const wire::Command& command) {
    return std::span(arguments_).subspan(command.first_argument, command.argument_count);
  }

  std::int64_t workspace_bytes(const wire::Command& command) {
    if (kernel_.workspace_bytes == nullptr) return 0;
    BoundArguments shapes(arguments_of(command), {}, device_type_);
    const TightlaneCall call = shapes.call(nullptr);
    return std::max<std::int64_t>(kernel_.workspace_bytes(&call), 0);
  }

  void call(wire::Command& command) {
    const std::span<wire::Argument> arguments = arguments_of(command);
    std::vector<std::byte*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), [&](const wire::Argument& argument) {
      return (argument.on_host ? host_memory_ + command.source : memory_ + command.image) +
             argument.offset;
    });
    const auto far = std::ranges::find_if(arguments, &wire::Argument::far_slabs);
    if (far == arguments.end()) return call_at(command, addresses);

    std::byte*& address = addresses[far - arguments.begin()];
    std::byte* in_image = address;
    const Slabs slabs{far->far_slabs, far->slab_bytes, far->far_stride_bytes};
    device_.with_sparse(far->offset % wire::kAlignment, slabs, [&](std::byte* first) {
      for (std::int64_t slab = 0; slab < slabs.count; ++slab) {
        device_.copy(first + slab * slabs.stride, in_image + slab * far->image_stride_bytes,
                     slabs.bytes);
      }
      address = first;
      call_at(command, addresses);
      device_.synchronize();
      for (std::int64_t slab = 0; slab < slabs.count; ++slab) {
        device_.copy(in_image + slab * far->image_stride_bytes, first + slab * slabs.stride,
                     slabs.bytes);
      }
    });
  }

  void call_at(wire::Command& command, std::span<std::byte* const> addresses) {
    const std::span workspace(memory_ + workspace_offset(command.stream),
                              std::min(workspace_bytes(command), workspace_capacity_));
    BoundArguments bound(arguments_of(command), addresses, device_type_);
    if (kernel_.workspace_bytes != nullptr) bound.add_workspace(workspace);
    if (capturing_) {
      captured_workspace_ = workspace;
    } else {
      prepare(command, workspace);
    }
    device_.watch({arguments_of(command), addresses,
                   std::span(memory_ + command.image, command.bytes), workspace});

    const TightlaneCall call = bound.call(device_.stream());
    std::int32_t status = kTightlaneFailed;
    try {
      status = kernel_.run(&call);
    } catch (const std::exception& exception) {
      bound.message.assign(fmt::format("it threw an exception: {}", exception.what()));
    }
    command.status = status == kTightlaneOk        ? wire::Status::kOk
                     : status == kTightlaneRefused ? wire::Status::kRefused
                                                   : wire::Status::kFailed;
    command.message.assign(bound.message.view());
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
  std::byte* host_memory_ = nullptr;
  std::array<std::pair<std::size_t, std::uint8_t>, wire::kStreams - 1> workspace_states_{};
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
