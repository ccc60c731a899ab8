#include "worker/batch_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "worker/bound_arguments.h"

namespace tightlane {
namespace {

wire::Status status_of(std::int32_t returned) {
  switch (returned) {
    case kTightlaneOk:
      return wire::Status::kOk;
    case kTightlaneRefused:
      return wire::Status::kRefused;
    case kTightlaneNotRun:
      return wire::Status::kFellBack;
    default:
      return wire::Status::kFailed;
  }
}

class BatchRun {
 public:
  BatchRun(wire::Control& control, std::byte* data, LoadedKernel& kernel, Place& place)
      : control_(control),
        commands_(std::span(control.commands).first(control.command_count)),
        // A copy, because the shared one lies where a kernel may not read.
        arguments_(control.arguments.begin(), control.arguments.begin() + control.argument_count),
        data_(data, control.shared_bytes),
        kernel_(*kernel.kernel),
        states_(kernel.states),
        settings_(control.settings),
        pinned_settings_(control.settings),
        device_(*place.device),
        device_type_(place.type),
        allocations_(place.allocations) {}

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
    memory_ = device_.upload(data_, workspace_offset(wire::kStreams));
    const bool needs_pinning = std::ranges::any_of(arguments_, &wire::Argument::on_host);
    host_memory_ = needs_pinning ? device_.pin(data_) : data_.data();
    for (wire::Command& command : commands_) {
      ++control_.pulse;

      device_.set_schedule(command.schedule);
      device_.select_stream(command.stream);
      const auto work = [&] { execute(command); };
      if (!command.timed) {
        work();
      } else {
        command.seconds = device_.seconds_for(work);
      }
      device_.end_command();
      if (const std::string stray = device_.take_stray_access(); !stray.empty()) {
        command.status = wire::Status::kOutOfBounds;
        command.message.assign(stray);
      }
    }
    device_.download(data_);
    allocations_.settle();
  }

 private:
  // Whether no stream is held, and no graph is being captured or will be replayed.
  bool is_at_rest(const wire::Command& next) const {
    for (const wire::Command& later : commands_.subspan(&next - commands_.data())) {
      if (later.verb == wire::Verb::kBeginCapture || later.verb == wire::Verb::kHold) break;
      if (later.verb != wire::Verb::kCall && later.verb != wire::Verb::kCopy) return false;
    }
    return true;
  }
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
        if (wire::Command& captured = *(&command - 1);
            !failure.empty() && captured.status == wire::Status::kOk) {
          captured.status = wire::Status::kFailed;
          captured.message.assign(failure);
        }
        capturing_ = false;
        break;
      case wire::Verb::kReplay:
        if (!command.timed && kernel_.plan == nullptr) prepare(command, captured_workspace_);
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
    device_.fill(rest, byte);
  }

  std::span<wire::Argument> arguments_of(const wire::Command& command) {
    return std::span(arguments_).subspan(command.first_argument, command.argument_count);
  }

  std::int64_t workspace_bytes(const wire::Command& command) {
    if (kernel_.workspace_bytes == nullptr) return 0;
    BoundArguments shapes(arguments_of(command), {}, nullptr, device_type_);
    const TightlaneCall call = shapes.call(kernel_);
    return std::max<std::int64_t>(kernel_.workspace_bytes(&call), 0);
  }

  void call(wire::Command& command) {
    command.status = wire::Status::kOk;
    bool& is_unprepared = is_unprepared_.at(static_cast<int>(command.state));
    if (command.phases.setup) {
      is_unprepared = false;
      settings_.assign(pinned_settings_.view());  // Or one case's choice would bind the next.
    }
    if (is_unprepared || (!command.phases.run && kernel_.plan == nullptr)) return;
    const std::span<wire::Argument> arguments = arguments_of(command);
    std::vector<std::byte*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), [&](const wire::Argument& argument) {
      return (argument.on_host ? host_memory_ + command.source : memory_ + command.image) +
             argument.offset;
    });
    if (std::ranges::none_of(arguments, &wire::Argument::far_slabs))
      return call_at(command, addresses);
    call_with_far_tensors(command, addresses);
  }

  // They lie one after another in the device's sparse range.
  void call_with_far_tensors(wire::Command& command, std::span<std::byte*> addresses) {
    const std::span<wire::Argument> arguments = arguments_of(command);
    const std::vector<std::byte*> in_image(addresses.begin(), addresses.end());
    std::vector<Slabs> slabs;
    std::int64_t taken = 0;
    for (const wire::Argument& each : arguments) {
      slabs.push_back({taken + each.offset % wire::kAlignment, each.far_slabs, each.slab_bytes,
                       each.far_stride_bytes});
      if (each.far_slabs > 0) taken += wire::aligned(each.bytes) + 2 * wire::kAlignment;
    }
    const auto each_slab = [&](const auto& move) {
      for (std::size_t index = 0; index < slabs.size(); ++index) {
        for (std::int64_t slab = 0; slab < slabs[index].count; ++slab) {
          move(addresses[index] + slab * slabs[index].stride,
               in_image[index] + slab * arguments[index].image_stride_bytes, slabs[index].bytes);
        }
      }
    };
    device_.with_sparse(slabs, [&](std::byte* base) {
      for (std::size_t index = 0; index < slabs.size(); ++index) {
        if (slabs[index].count > 0) addresses[index] = base + slabs[index].offset;
      }
      each_slab([&](auto far, auto near, auto bytes) { device_.copy(far, near, bytes); });
      call_at(command, addresses);
      device_.synchronize();
      each_slab([&](auto far, auto near, auto bytes) { device_.copy(near, far, bytes); });
    });
  }

  void call_at(wire::Command& command, std::span<std::byte* const> addresses) {
    const std::span workspace(memory_ + workspace_offset(command.stream),
                              std::min(workspace_bytes(command), workspace_capacity_));
    BoundArguments bound(arguments_of(command), addresses, data_.data() + command.source,
                         device_type_);
    if (kernel_.workspace_bytes != nullptr) bound.add_workspace(workspace);
    if (capturing_) {
      captured_workspace_ = workspace;
    } else {
      prepare(command, workspace);
    }
    device_.watch({arguments_of(command), addresses,
                   std::span(memory_ + command.image, command.bytes), workspace});

    TightlaneCall call = bound.call(kernel_);
    call.stream = device_.stream();
    call.state = &states_.at(static_cast<int>(command.state));
    call.tuning = command.tuning;
    call.settings = settings_.letters.data();
    allocations_.attribute_to(&command, is_at_rest(command));
    const wire::Status status = run_phases(command.phases, call, bound.message);
    allocations_.attribute_to(nullptr, false);
    if (command.phases.setup && status != wire::Status::kOk)
      is_unprepared_.at(static_cast<int>(command.state)) = true;
    if (command.status != wire::Status::kOk) return;  // It has overrun its own memory.
    command.status = status;
    command.message.assign(bound.message.view());
  }

  wire::Status run_phases(wire::Phases phases, const TightlaneCall& call, wire::Message& message) {
    try {
      for (const auto& [is_due, step] : {std::pair{phases.setup, kernel_.setup},
                                         {phases.plan, kernel_.plan},
                                         {phases.run, kernel_.run}}) {
        const std::int32_t returned = is_due && step != nullptr ? step(&call) : kTightlaneOk;
        if (returned != kTightlaneOk) return status_of(returned);
      }
      return wire::Status::kOk;
    } catch (const std::exception& exception) {
      message.assign(fmt::format("it threw an exception: {}", exception.what()));
      return wire::Status::kFailed;
    }
  }

  wire::Control& control_;
  std::span<wire::Command> commands_;
  std::vector<wire::Argument> arguments_;
  std::span<std::byte> data_;
  const TightlaneKernel& kernel_;
  std::array<void*, 3>& states_;
  wire::Text<TIGHTLANE_SETTINGS_BYTES>& settings_;
  wire::Text<TIGHTLANE_SETTINGS_BYTES> pinned_settings_;
  Device& device_;
  DLDeviceType device_type_;
  Allocations& allocations_;
  std::byte* memory_ = nullptr;
  std::int64_t workspace_capacity_ = 0;
  std::span<std::byte> captured_workspace_;
  bool capturing_ = false;
  std::array<bool, 3> is_unprepared_{};  // A state whose first call failed is not used again.
  std::byte* host_memory_ = nullptr;
  std::array<std::pair<std::size_t, std::uint8_t>, wire::kStreams - 1> workspace_states_{};
};

}  // namespace

void run_batch(wire::Control& control, std::byte* data, LoadedKernel& kernel, Place& place) {
  if (control.wants_coverage) std::ranges::fill(kernel.branch_counters, 0);
  BatchRun(control, data, kernel, place).run();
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
