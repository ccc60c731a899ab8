#include "tightlane/kernels/paged_attention.h"

#include <cmath>

#include "attention.h"

namespace tightlane::kernels {
namespace {

Status validate(const PagedAttentionArgs& args) {
  Validator check;
  Axis tokens{"T"}, heads{"H"}, depth{"D"}, width{"Dv"}, pages{"P"}, page{"S"}, kv_heads{"Hkv"};
  check.tensor("out", args.out, kActTypes, {&tokens, &heads, &width});
  const DTypes inputs = DTypes(args.out.dtype, "out") | DType::kE4m3fn;
  check.tensor("q", args.q, inputs, {&tokens, &heads, &depth});
  check.tensor("k_cache", args.k_cache, inputs, {&pages, &page, &kv_heads, &depth});
  check.tensor("v_cache", args.v_cache, {args.k_cache.dtype, "k_cache"},
               {&pages, &page, &kv_heads, &width});
  check_paged_requests(check, args.block_table, args.seq_lens, "query_start_loc",
                       args.query_start_loc);
  check.tensor("sinks", args.sinks, DType::kFloat32, {&heads});
  check.tensor("lse", args.lse, DType::kFloat32, {&tokens, &heads});
  check.at_least_one(kv_heads);
  if (!check.ok()) return check.status();
  check.require(heads.size % kv_heads.size == 0,
                "q has H = %ld heads, not a multiple of the Hkv = %ld of k_cache", heads.size,
                kv_heads.size);
  check_scale(check, "sm_scale", args.sm_scale);
  check_descale(check, "q_scale", args.q_scale, "q", args.q);
  check_descale(check, "k_scale", args.k_scale, "k_cache", args.k_cache);
  check_descale(check, "v_scale", args.v_scale, "v_cache", args.v_cache);
  check.require(std::isfinite(args.logit_cap) && args.logit_cap >= 0,
                "logit_cap is %g; expected a finite number, at least 0", args.logit_cap);
  check.require(args.window_left >= -1, "window_left is %ld; expected at least -1",
                args.window_left);
  return check.status();
}

Attention as_attention(const PagedAttentionArgs& args) {
  return {.q = args.q,
          .keys = args.k_cache,
          .values = args.v_cache,
          .table = args.block_table,
          .paged = PagedRequests{args.query_start_loc, args.seq_lens, args.q.shape[0]},
          .score_scale = product_of_scales(args.sm_scale, args.q_scale, args.k_scale),
          .value_scale = args.v_scale,
          .logit_cap = args.logit_cap,
          .causal = args.causal,
          .window_left = args.window_left,
          .sinks = args.sinks,
          .out = args.out,
          .lse = args.lse,
          .workspace = args.workspace};
}

}  // namespace

int64_t workspace_bytes(const PagedAttentionArgs& args) {
  return workspace_bytes(as_attention(args));
}

Status paged_attention(const PagedAttentionArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return attend(as_attention(args), stream);
}

}  // namespace tightlane::kernels
