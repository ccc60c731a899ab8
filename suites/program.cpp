#include "suites/program.h"

#include <utility>

#include "suites/image.h"

namespace tightlane {
namespace {

wire::Argument to_wire(const Argument& argument, std::int64_t offset) {
  wire::Argument sent{.kind = kTightlaneInteger, .offset = offset};
  sent.name.assign(argument.name);
  std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, Tensor>) {
          sent.kind = kTightlaneTensor;
          sent.dtype = value.dtype();
          sent.rank = value.rank();
          sent.bytes = value.placed_size() * value.element_bytes();
          std::ranges::copy(value.shape(), sent.shape.begin());
          std::ranges::copy(value.strides(), sent.strides.begin());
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

}  // namespace

Program::Program(Worker& worker, const Kernel& kernel)
    : worker_(worker), control_(worker.control()) {
  control_.kernel = kernel.index;
  control_.on_host = kernel.schema().on_host;
  control_.shared_bytes = control_.device_bytes = 0;
  control_.command_count = control_.argument_count = 0;
}

Program::Placed Program::place(const Step& step) {
  const ImageLayout layout(step.call);
  const Placed placed{control_.shared_bytes, layout.bytes, control_.argument_count,
                      static_cast<int>(step.call.arguments.size())};
  write_image(step, layout, worker_.data() + placed.image);
  control_.device_bytes = control_.shared_bytes += layout.bytes;
  for (int index = 0; index < placed.argument_count; ++index) {
    control_.arguments.at(control_.argument_count++) =
        to_wire(step.call.arguments[index], layout.offsets[index]);
  }
  return placed;
}

std::int64_t Program::scratch(std::int64_t bytes) {
  return std::exchange(control_.device_bytes, control_.device_bytes + wire::aligned(bytes));
}

wire::Command& Program::add(wire::Verb verb) {
  return control_.commands.at(control_.command_count++) = {.verb = verb};
}

wire::Command& Program::call(const Placed& placed, std::int64_t image) {
  wire::Command& command = add(wire::Verb::kCall);
  command.first_argument = placed.first_argument;
  command.argument_count = placed.argument_count;
  command.image = image;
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
