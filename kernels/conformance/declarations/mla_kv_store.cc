#include "tightlane/kernels/mla_kv_store.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const MlaKvStoreArgs args = {
      .k_nope = in.tensor("k_nope"),
      .k_rope = in.optional_tensor("k_rope"),
      .slots = in.tensor("slots"),
      .k_scale = in.optional_tensor("k_scale"),
      .fp8_format = in.fp8_format("fp8_format"),
      .kv_cache = in.tensor("kv_cache"),
      .q_nope = in.optional_tensor("q_nope"),
      .q_rope = in.optional_tensor("q_rope"),
      .q_out = in.optional_tensor("q_out"),
  };
  return in.invoke(mla_kv_store, args);
}

const bool kDeclared = declare<run>("mla_kv_store", TIGHTLANE_DECLARATION(R"(
    "arguments": ["k_nope", "k_rope", "slots", "k_scale", "fp8_format", "kv_cache", "q_nope",
                  "q_rope", "q_out"])"));

}  // namespace
}  // namespace tightlane::kernels
