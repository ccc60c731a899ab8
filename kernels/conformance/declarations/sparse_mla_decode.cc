#include "tightlane/kernels/sparse_mla_decode.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

SparseMlaDecodeArgs bind(Arguments& in) {
  return {
      .q = in.tensor("q"),
      .kv_cache = in.tensor("kv_cache"),
      .indices = in.tensor("indices"),
      .sm_scale = in.real("sm_scale"),
      .out = in.tensor("out"),
      .lse = in.optional_tensor("lse"),
  };
}

const bool kDeclared = declare_with_workspace<bind, sparse_mla_decode>(
    "sparse_mla_decode", TIGHTLANE_DECLARATION_ROUNDING_TO_ACT(R"(
    "dtypes": ["bfloat16", "float32"],
    "arguments": ["q", "kv_cache", "indices", "sm_scale", "out", "lse", "workspace"])"));

}  // namespace
}  // namespace tightlane::kernels
