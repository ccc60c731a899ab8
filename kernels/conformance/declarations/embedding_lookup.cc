#include "tightlane/kernels/embedding_lookup.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const EmbeddingLookupArgs args = {
      .input_ids = in.tensor("input_ids"),
      .weight = in.tensor("weight"),
      .vocab_size = in.integer("vocab_size"),
      .vocab_start = in.has("vocab_start") ? in.integer("vocab_start") : 0,
      .markers = in.optional_tensor("markers"),
      .out = in.tensor("out"),
  };
  return in.invoke(embedding_lookup, args);
}

const bool kDeclared = declare<run>("embedding_lookup", TIGHTLANE_DECLARATION(R"(
    "arguments": ["input_ids", "weight", "vocab_size", "vocab_start", "markers", "out"])"));

}  // namespace
}  // namespace tightlane::kernels
