#include "tightlane/kernels/rope.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const RopeArgs args = {
      .positions = in.tensor("positions"),
      .q = in.tensor("q"),
      .k = in.optional_tensor("k"),
      .cos_sin_cache = in.tensor("cos_sin_cache"),
      .is_neox = !in.has("is_neox") || in.boolean("is_neox"),
      .mrope_interleaved = in.has("mrope_interleaved") && in.boolean("mrope_interleaved"),
      .mrope_section = in.optional_tensor("mrope_section"),
  };
  return in.invoke(rope, args);
}

const bool kDeclared = declare<run>("rope", TIGHTLANE_DECLARATION(R"(
    "arguments": ["positions", "q", "k", "cos_sin_cache", "is_neox", "mrope_interleaved",
                  "mrope_section"])"));

}  // namespace
}  // namespace tightlane::kernels
