#include "tightlane/kernels/kv_store.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const KvStoreArgs args = {
      .k = in.tensor("k"),
      .v = in.tensor("v"),
      .slots = in.tensor("slots"),
      .k_scale = in.optional_tensor("k_scale"),
      .v_scale = in.optional_tensor("v_scale"),
      .fp8_format = in.fp8_format("fp8_format"),
      .k_cache = in.tensor("k_cache"),
      .v_cache = in.tensor("v_cache"),
  };
  return in.invoke(kv_store, args);
}

const bool kDeclared = declare<run>("kv_store", TIGHTLANE_DECLARATION(R"(
    "arguments": ["k", "v", "slots", "k_scale", "v_scale", "fp8_format", "k_cache", "v_cache"])"));

}  // namespace
}  // namespace tightlane::kernels
