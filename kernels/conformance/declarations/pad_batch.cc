#include "tightlane/kernels/pad_batch.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

template <QueryPadding kForm>
Status run(Arguments& in) {
  const PadBatchArgs args = {
      .query_padding = kForm,
      .num_reqs = in.integer("num_reqs"),
      .num_reqs_padded = in.integer("num_reqs_padded"),
      .num_tokens_padded = in.integer("num_tokens_padded"),
      .query_len = in.integer("query_len"),
      .query_start_loc = in.tensor("query_start_loc"),
      .slots = in.tensor("slots"),
      .slot_mapping = in.optional_tensor("slot_mapping"),
      .num_reqs_out = in.tensor("num_reqs_out"),
  };
  return in.invoke(pad_batch, args);
}

#define PAD_BATCH_DECLARATION(form) \
  TIGHTLANE_DECLARATION(R"("conventions": {"query_padding": ")" form R"("},
    "arguments": ["num_reqs", "num_reqs_padded", "num_tokens_padded", "query_len",
                  "query_start_loc", "slots", "slot_mapping", "num_reqs_out"])")

const bool kCollapsedDeclared = declare<run<QueryPadding::kCollapsed>>(
    "pad_batch_collapsed", "pad_batch", PAD_BATCH_DECLARATION("collapsed"));
const bool kUniformDeclared = declare<run<QueryPadding::kUniform>>(
    "pad_batch_uniform", "pad_batch", PAD_BATCH_DECLARATION("uniform"));
const bool kDummyRequestDeclared = declare<run<QueryPadding::kDummyRequest>>(
    "pad_batch_dummy_request", "pad_batch", PAD_BATCH_DECLARATION("dummy_request"));

}  // namespace
}  // namespace tightlane::kernels
