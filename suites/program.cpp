#include "suites/program.h"

#include <utility>

#include "suites/image.h"
#include "suites/relocation.h"

namespace tightlane {
namespace {

void describe_tensor(wire::Argument& sent, const Tensor& tensor) {
  const std::int64_t width = tensor.element_bytes();
  sent.kind = kTightlaneTensor;
  sent.dtype = tensor.dtype();
  sent.rank = tensor.rank();
  sent.bytes = tensor.placed_size() * width;
  std::ranges::copy(tensor.shape(), sent.shape.begin());
  std::ranges::copy(tensor.strides(), sent.strides.begin());
  sent.image_shape = sent.shape;
  sent.image_strides = sent.strides;
}

// The kernel finds the slabs of the outermost axis this many elements apart.
void spread_slabs(wire::Argument& sent, const Tensor& tensor, std::int64_t stride) {
  if (tensor.size() == 0) return;
  const std::int64_t width = tensor.element_bytes();
  const int axis = tensor.axis_in_memory(0);
  sent.far_slabs = tensor.shape()[axis];
  sent.image_stride_bytes = sent.image_strides[axis] * width;
  sent.far_stride_bytes = stride * width;
  sent.slab_bytes = sent.bytes - (sent.far_slabs - 1) * sent.image_stride_bytes;
  sent.bytes = sent.slab_bytes + (sent.far_slabs - 1) * sent.far_stride_bytes;
}

}  // namespace

wire::Argument to_wire(const Call& call, const Argument& argument, std::int64_t offset) {
  wire::Argument sent{.kind = kTightlaneInteger, .offset = offset};
  sent.name.assign(argument.name);
  std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, Tensor>) {
          describe_tensor(sent, storage_of(call, value));
        } else if constexpr (std::is_same_v<T, double>) {
          sent.kind = kTightlaneReal;
          sent.real = value;
        } else if constexpr (std::is_same_v<T, std::string>) {
          sent.kind = kTightlaneText;
          sent.text.assign(value);
        } else {
          sent.integer = value;
        }
      },
      argument.value);
  return sent;
}

Program::Program(Worker& worker, const Kernel& kernel)
    : worker_(worker), schema_(kernel.schema()), control_(worker.control()) {
  control_.kernel = kernel.index;
  control_.on_host = kernel.runs_on_host();
  control_.settings.assign({});
  control_.shared_bytes = control_.device_bytes = 0;
  control_.command_count = control_.argument_count = 0;
}

Program::Placed Program::place(const Step& step) {
  const ImageLayout layout(step.call);
  const Placed placed{control_.shared_bytes, layout.bytes, control_.argument_count,
                      static_cast<int>(step.call.arguments.size())};
  const std::optional<Relocation> relocation = Relocation::of(schema_, step.call);
  std::optional<Step> renumbered;
  if (relocation) renumbered.emplace(step).call = relocation->renumbered(step.call);
  write_image(renumbered ? *renumbered : step, layout, worker_.data() + placed.image);
  control_.device_bytes = control_.shared_bytes += layout.bytes;
  for (int index = 0; index < placed.argument_count; ++index) {
    const Argument& argument = step.call.arguments[index];
    wire::Argument& sent = control_.arguments.at(control_.argument_count++);
    sent = to_wire(step.call, argument, layout.offsets[index]);
    const Tensor* tensor = argument.tensor();
    if (relocation && relocation->moves(argument)) {
      spread_slabs(sent, *tensor, sent.strides[0] * relocation->spacing());
      sent.shape[0] = (sent.shape[0] - 1) * relocation->spacing() + 1;
    } else if (tensor != nullptr && tensor->placement().far_stride != 0 && tensor->size() > 0) {
      spread_slabs(sent, *tensor, tensor->placement().far_stride);
      sent.strides[tensor->axis_in_memory(0)] = tensor->placement().far_stride;
    }
    const Parameter* parameter = schema_.parameter(argument.name);
    sent.on_host = parameter != nullptr && parameter->is_on_host;
  }
  return placed;
}

std::span<const std::byte> Program::image_after(const Step& step, const Placed& placed) {
  std::byte* image = worker_.data() + placed.image;
  if (const std::optional<Relocation> relocation = Relocation::of(schema_, step.call)) {
    const ImageLayout layout(step.call);
    const Call given = relocation->renumbered(step.call);
    for (std::size_t index = 0; index < given.arguments.size(); ++index) {
      if (!relocation->renumbers(given.arguments[index])) continue;
      const auto indices = given.arguments[index].tensor()->bytes();
      std::byte* after = image + layout.offsets[index];
      if (std::equal(indices.begin(), indices.end(), after))
        std::ranges::copy(step.call.arguments[index].tensor()->bytes(), after);
    }
  }
  return {image, static_cast<std::size_t>(placed.bytes)};
}

std::int64_t Program::scratch(std::int64_t bytes) {
  return std::exchange(control_.device_bytes, control_.device_bytes + wire::aligned(bytes));
}

wire::Command& Program::add(wire::Verb verb) {
  return control_.commands.at(control_.command_count++) = {.verb = verb};
}

wire::Command& Program::call(const Placed& placed, std::int64_t image, wire::Phases phases) {
  wire::Command& command = add(wire::Verb::kCall);
  command.phases = phases;
  command.first_argument = placed.first_argument;
  command.argument_count = placed.argument_count;
  command.image = image;
  command.source = placed.image;
  command.bytes = placed.bytes;
  return command;
}

wire::Command& Program::copy(std::int64_t target, std::int64_t source, std::int64_t bytes) {
  wire::Command& command = add(wire::Verb::kCopy);
  command.image = target;
  command.source = source;
  command.bytes = bytes;
  return command;
}

}  // namespace tightlane
