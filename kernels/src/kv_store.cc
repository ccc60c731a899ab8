#include "tightlane/kernels/kv_store.h"

#include "put.h"
#include "validator.h"

namespace tightlane::kernels {

Status kv_store(const KvStoreArgs& args, Stream stream) {
  Validator check;
  Axis tokens{"N"}, heads{"H"}, key{"DK"}, value{"DV"}, pages{"P"}, page{"Z"};
  const PutTypes types = put_types(check, args.fp8_format, args.k);
  check.tensor("k", args.k, types.source, {&tokens, &heads, &key});
  check.tensor("v", args.v, {args.k.dtype, "k"}, {&tokens, &heads, &value});
  check.tensor("slots", args.slots, kIndexTypes, {&tokens});
  check.fixed_length("k_scale", args.k_scale, DType::kFloat32, 1);
  check.fixed_length("v_scale", args.v_scale, DType::kFloat32, 1);
  check.tensor("k_cache", args.k_cache, types.target, {&pages, &page, &heads, &key});
  check.tensor("v_cache", args.v_cache, types.target, {&pages, &page, &heads, &value});
  if (!check.ok()) return check.status();

  const PutPart keys = {
      .source = &args.k, .target = &args.k_cache, .paged = true, .scale = if_present(args.k_scale)};
  const PutPart values = {
      .source = &args.v, .target = &args.v_cache, .paged = true, .scale = if_present(args.v_scale)};
  return put({.parts = {keys, values}, .slots = &args.slots, .format = args.fp8_format}, stream);
}

}  // namespace tightlane::kernels
