#include "tightlane/kernels/slot_load.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  static SideStream copy_stream;
  const SlotLoadArgs args = {
      .host_state = in.tensor("host_state"),
      .host_conv_state = in.optional_tensor("host_conv_state"),
      .rows = in.tensor("rows"),
      .slots = in.tensor("slots"),
      .state = in.tensor("state"),
      .conv_state = in.optional_tensor("conv_state"),
      .write_pos = in.optional_tensor("write_pos"),
      .copy_stream = &copy_stream,
  };
  return in.invoke(slot_load, args);
}

const bool kDeclared = declare<run>("slot_load", TIGHTLANE_DECLARATION(R"(
    "arguments": ["host_state", "host_conv_state", "rows", "slots", "state", "conv_state",
                  "write_pos"])"));

}  // namespace
}  // namespace tightlane::kernels
