#include "tightlane/kernels/sample.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const SampleArgs args = {
      .probs = in.tensor("probs"),
      .top_k = in.optional_tensor("top_k"),
      .top_p = in.optional_tensor("top_p"),
      .min_p = in.optional_tensor("min_p"),
      .uniforms = in.optional_tensor("uniforms"),
      .rng_state = in.optional_tensor("rng_state"),
      .out = in.tensor("out"),
      .filtered_probs = in.optional_tensor("filtered_probs"),
  };
  return in.invoke(sample, args);
}

const bool kDeclared = declare<run>("sample", TIGHTLANE_DECLARATION(R"(
    "arguments": ["probs", "top_k", "top_p", "min_p", "uniforms", "out", "filtered_probs"])"));

// A row's random bits depend on its index, so this one is not batch-invariant.
const bool kPhiloxDeclared = declare<run>("sample_philox", "sample", R"({
    "arguments": ["probs", "top_k", "top_p", "min_p", "rng_state", "out", "filtered_probs"],
    "conventions": {"rng": "internal"}, "precision": {"intermediate": "float32"},
    "validates": true, "deterministic": true})");

}  // namespace
}  // namespace tightlane::kernels
