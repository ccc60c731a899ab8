#include "tightlane/kernels/selector_walk.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const SelectorWalkArgs args = {
      .scores = in.tensor("scores"),
      .candidate_ids = in.tensor("candidate_ids"),
      .temperature = in.tensor("temperature"),
      .greedy = in.tensor("greedy"),
      .uniforms = in.tensor("uniforms"),
      .tokens = in.tensor("tokens"),
      .probs = in.optional_tensor("probs"),
  };
  return in.invoke(selector_walk, args);
}

const bool kDeclared = declare<run>("selector_walk", TIGHTLANE_DECLARATION(R"(
    "arguments": ["scores", "candidate_ids", "temperature", "greedy", "uniforms", "tokens",
                  "probs"])"));

}  // namespace
}  // namespace tightlane::kernels
