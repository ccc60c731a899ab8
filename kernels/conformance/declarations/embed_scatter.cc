#include "tightlane/kernels/embed_scatter.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const EmbedScatterArgs args = {
      .mm_embeds = in.tensor("mm_embeds"),
      .is_multimodal = in.tensor("is_multimodal"),
      .inputs_embeds = in.tensor("inputs_embeds"),
  };
  return in.invoke(embed_scatter, args);
}

const bool kDeclared = declare<run>("embed_scatter", TIGHTLANE_DECLARATION(R"(
    "arguments": ["mm_embeds", "is_multimodal", "inputs_embeds"])"));

}  // namespace
}  // namespace tightlane::kernels
