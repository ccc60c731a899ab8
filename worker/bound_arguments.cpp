#include "worker/bound_arguments.h"

namespace tightlane {

BoundArguments::BoundArguments(std::span<wire::Argument> arguments,
                               std::span<std::byte* const> addresses, std::byte* host_image,
                               DLDeviceType device_type)
    : device_type_(device_type) {
  bound_.reserve(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    wire::Argument& argument = arguments[index];
    const Format& format = format_of(argument.dtype);
    const bool has_data = !addresses.empty() && argument.bytes > 0;
    const DLTensor tensor{
        .data = has_data ? addresses[index] : nullptr,
        .device = {argument.on_host ? kDLCPU : device_type, 0},
        .ndim = argument.rank,
        .dtype = {format.dlpack_code, static_cast<std::uint8_t>(8 * format.bytes), 1},
        .shape = argument.shape.data(),
        .strides = argument.strides.data()};
    DLTensor host = tensor;
    if (has_data && tensor.device.device_type != kDLCPU) {
      host.data = host_image + argument.offset;
      host.shape = argument.image_shape.data();
      host.strides = argument.image_strides.data();
    }
    host.device.device_type = kDLCPU;
    bound_.push_back({argument.name.c_str(), argument.kind, tensor, argument.integer, argument.real,
                      argument.text.c_str(), host});
  }
}

void BoundArguments::add_workspace(std::span<std::byte> workspace) {
  workspace_length_ = std::ssize(workspace);
  const DLTensor tensor{workspace.data(),   {device_type_, 0},  1, {kDLUInt, 8, 1},
                        &workspace_length_, &workspace_stride_, 0};
  bound_.push_back({.name = "workspace", .kind = kTightlaneTensor, .tensor = tensor});
}

}  // namespace tightlane
