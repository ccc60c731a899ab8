#include "tightlane/kernels/mla_decode.h"

#include "attention.h"

namespace tightlane::kernels {
namespace {

Status validate(const MlaDecodeArgs& args) {
  Validator check;
  Axis tokens{"T"}, heads{"H"}, depth{"D"}, width{"Dv"}, pages{"P"}, page{"S"};
  check.tensor("out", args.out, kActTypes, {&tokens, &heads, &width});
  const DTypes inputs = DTypes(args.out.dtype, "out") | DType::kE4m3fn;
  check.tensor("q", args.q, inputs, {&tokens, &heads, &depth});
  check.tensor("kv_cache", args.kv_cache, inputs, {&pages, &page, &depth});
  check_paged_requests(check, args.block_table, args.seq_lens, "qo_indptr", args.qo_indptr);
  check.tensor("lse", args.lse, DType::kFloat32, {&tokens, &heads});
  check.at_most(width, depth.size);
  check.require(args.max_seqlen_q >= 0, "max_seqlen_q is %ld; expected at least 0",
                args.max_seqlen_q);
  check_scale(check, "sm_scale", args.sm_scale);
  check_descale(check, "q_scale", args.q_scale, "q", args.q);
  check_descale(check, "kv_scale", args.kv_scale, "kv_cache", args.kv_cache);
  return check.status();
}

Attention as_attention(const MlaDecodeArgs& args) {
  return {.q = args.q,
          .keys = with_one_head(args.kv_cache),
          .values = with_one_head(args.kv_cache),
          .table = args.block_table,
          .paged = PagedRequests{args.qo_indptr, args.seq_lens, args.max_seqlen_q},
          .score_scale = product_of_scales(args.sm_scale, args.q_scale, args.kv_scale),
          .value_scale = args.kv_scale,
          .causal = args.causal,
          .out = args.out,
          .lse = args.lse,
          .workspace = args.workspace};
}

}  // namespace

int64_t workspace_bytes(const MlaDecodeArgs& args) { return workspace_bytes(as_attention(args)); }

Status mla_decode(const MlaDecodeArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return attend(as_attention(args), stream);
}

}  // namespace tightlane::kernels
