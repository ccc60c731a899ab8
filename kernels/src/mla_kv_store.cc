#include "tightlane/kernels/mla_kv_store.h"

#include "put.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

Status validate(const MlaKvStoreArgs& args) {
  Validator check;
  Axis tokens{"N"}, heads{"H"}, latent{"C"}, rope{"E"}, pages{"P"}, page{"Z"};
  const PutTypes types = put_types(check, args.fp8_format, args.k_nope);
  const DTypes source(args.k_nope.dtype, "k_nope");
  check.tensor("k_nope", args.k_nope, types.source, {&tokens, &latent});
  check.tensor("k_rope", args.k_rope, source, {&tokens, &rope});
  if (!args.k_rope) rope.source = "no k_rope";
  Axis joined{"C+E", latent.size + rope.size, "k_nope and k_rope"};
  check.tensor("slots", args.slots, kIndexTypes, {&tokens});
  check.fixed_length("k_scale", args.k_scale, DType::kFloat32, 1);
  check.tensor("kv_cache", args.kv_cache, types.target, {&pages, &page, &joined});

  check.require(args.q_nope.has_value() == args.q_out.has_value(),
                "q_nope and q_out must be given together");
  check.require(args.q_nope || !args.q_rope, "q_rope is given without q_nope");
  check.require(!args.q_nope || args.q_rope || rope.size == 0,
                "q_nope is given without q_rope, though k_rope has E = %ld", rope.size);
  check.tensor("q_nope", args.q_nope, source, {&tokens, &heads, &latent});
  check.tensor("q_rope", args.q_rope, source, {&tokens, &heads, &rope});
  check.tensor("q_out", args.q_out, types.target, {&tokens, &heads, &joined});
  return check.status();
}

// The part that fills the rest of the rows whose start `nope` fills.
PutPart followed_by(PutPart nope, const std::optional<Tensor>& rope, int64_t latent_width) {
  nope.source = if_present(rope);
  nope.target_column = latent_width;
  return nope;
}

}  // namespace

Status mla_kv_store(const MlaKvStoreArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;

  const int64_t latent_width = args.k_nope.shape[1];
  const PutPart key = {.source = &args.k_nope,
                       .target = &args.kv_cache,
                       .paged = true,
                       .scale = if_present(args.k_scale)};
  const PutPart query = {.source = if_present(args.q_nope), .target = if_present(args.q_out)};
  return put({.parts = {key, followed_by(key, args.k_rope, latent_width), query,
                        followed_by(query, args.q_rope, latent_width)},
              .slots = &args.slots,
              .format = args.fp8_format},
             stream);
}

}  // namespace tightlane::kernels
