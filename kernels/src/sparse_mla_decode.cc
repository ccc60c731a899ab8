#include "tightlane/kernels/sparse_mla_decode.h"

#include "attention.h"

namespace tightlane::kernels {
namespace {

Status validate(const SparseMlaDecodeArgs& args) {
  Validator check;
  Axis tokens{"T"}, heads{"H"}, pages{"P"}, page{"S"}, listed{"K"};
  Axis depth{"D", PackedSlot::kLatentWidth + PackedSlot::kRotaryWidth, "the op"};
  Axis width{"Dv", PackedSlot::kLatentWidth, "the op"};
  Axis packed{"W", PackedSlot::kBytes, "its dtype"};
  const DTypes act(args.q.dtype, "q");
  check.tensor("q", args.q, DTypes(DType::kBFloat16) | DType::kFloat32, {&tokens, &heads, &depth});
  check.tensor("kv_cache", args.kv_cache, act | DType::kUint8,
               {&pages, &page, args.kv_cache.dtype == DType::kUint8 ? &packed : &depth});
  check.tensor("indices", args.indices, DType::kInt32, {&tokens, &listed});
  check.tensor("out", args.out, act, {&tokens, &heads, &width});
  check.tensor("lse", args.lse, DType::kFloat32, {&tokens, &heads});
  check_scale(check, "sm_scale", args.sm_scale);
  return check.status();
}

Attention as_attention(const SparseMlaDecodeArgs& args) {
  return {.q = args.q,
          .keys = with_one_head(args.kv_cache),
          .values = with_one_head(args.kv_cache),
          .table = args.indices,
          .score_scale = args.sm_scale,
          .out = args.out,
          .lse = args.lse,
          .workspace = args.workspace};
}

}  // namespace

int64_t workspace_bytes(const SparseMlaDecodeArgs& args) {
  return workspace_bytes(as_attention(args));
}

Status sparse_mla_decode(const SparseMlaDecodeArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return attend(as_attention(args), stream);
}

}  // namespace tightlane::kernels
