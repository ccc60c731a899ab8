#include <fmt/core.h>

#include "reference/math/delta_contract.h"
#include "reference/math/delta_rule.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(**The op.** `activation` is first applied to each element of
q, k and v. A live request starts from M = state[slot, h], and runs the step on its rows in order.
For its token t, in row n:

    out[n, h] = o                                                         without the norm
    out[n, h] = o / sqrt(mean(o^2) + norm_eps) norm_weight sigmoid(norm_gate[n, h])

    snapshots[rows[i], t, h] = M                                          the snapshot arm
    ring_k[slot, ., t] = k        ring_v[slot, h, t] = v                  the ring arm
    ring_g[slot, h, t] = gamma    ring_beta[slot, h, t] = b

The norm sees o unrounded. The ring holds k after the activation and before unit(), and always
starts at position 0. An absent `rows` means rows[i] = i.

**Ownership.** Request i owns its rows, its slot of `state` and of each ring, and its row of
`snapshots`, of which it may have no more tokens than there are positions. `state`, and positions
past its last token, are unchanged. What snapshots and rings held before is dead.

**Invalid input.** Both arms at once, only some of the four rings or of the norm's three arguments,
and a `norm_eps` that is not above 0.)";

const std::initializer_list<const char*> kRings{"ring_k", "ring_v", "ring_g", "ring_beta"};
const std::initializer_list<const char*> kNorm{"norm_gate", "norm_weight", "norm_eps"};

Schema schema() {
  return with_delta_step(
      {.name = "gated_delta_verify",
       .summary = "Runs the gated delta rule over draft tokens and records what a commit needs.",
       .definition = kDefinition,
       .axes = {{"N", "token", AxisRole::kToken},
                {"R", "snapshot row", AxisRole::kSlot},
                {"T", "snapshot"},
                {"L", "ring position"}},
       .parameters = {one_of("activation", {"none", "silu"}).optional(),
                      in("query_start_loc", kI32, {"B+1"}).as(Role::kOffsets, {"N"}),
                      in("state", kF32 | DType::kBFloat16, {"S", "HV", "V", "K"}),
                      in("rows", kI32, {"B"}).as(Role::kIndex, {"R"}).optional(),
                      inout("snapshots", kF32 | DType::kBFloat16, {"R", "T", "HV", "V", "K"})
                          .typed_as("state")
                          .optional(),
                      inout("ring_k", kAct, {"S", "H", "L", "K"}).optional(),
                      inout("ring_v", kAct, {"S", "HV", "L", "V"}).optional(),
                      inout("ring_g", kF32, {"S", "HV", "L", "K"}).last_axis_optional().optional(),
                      inout("ring_beta", kF32, {"S", "HV", "L"}).optional(),
                      in("norm_gate", kAct, {"N", "HV", "V"}).optional(),
                      in("norm_weight", kF32, {"V"}).optional(),
                      scalar("norm_eps", Kind::kReal).optional()},
       .conventions = {query_padding_convention()}});
}

std::string rejection(const BoundCall& call) {
  for (const auto& group : {kRings, kNorm}) {
    if (std::string reason = only_some_of(call, group); !reason.empty()) return reason;
  }
  if (call->has("snapshots") && call->has("ring_k")) return "both arms are given";
  if (call->has("norm_eps") && !(call->real("norm_eps") > 0)) return "norm_eps is not above 0";
  return delta_step_rejection(call);
}

std::string precondition(const BoundCall& call) {
  if (call->has("snapshots") || call->has("ring_k")) {
    const std::int64_t positions = call.size(call->has("snapshots") ? "T" : "L");
    for (const Lane& lane : Batch(call).lanes) {
      if (!lane.padded && lane.tokens > positions) {
        return fmt::format("request {} has more tokens than its arm has positions", lane.request);
      }
    }
  }
  return delta_step_precondition(call);
}

void expect_ring_entry(Request& request, const DeltaToken& token, std::int64_t head,
                       std::int64_t position) {
  if (leads_key_head(request, head)) {
    token.activated_k.expect_in(request["ring_k"][key_head_of(request, head)][position]);
  }
  token.v.expect_in(request["ring_v"][head][position]);
  token.gamma.expect_in(request["ring_g"][head][position]);
  token.beta.expect_in(request["ring_beta"][head][position]);
}

void reference(Request& request) {
  if (request.tokens() == 0) return;
  for (std::int64_t head = 0; head < request.size("HV"); ++head) {
    DeltaHead state(request, initial_state(request, head, !request.padded()));
    for (std::int64_t position = 0; position < request.tokens(); ++position) {
      const DeltaToken token(request, head, position);
      state.update(token);
      Inexact output = state.output(token);
      if (request.has("norm_gate")) {
        output = gated_norm(request, output, request["norm_gate"][position][head].row());
      }
      output.expect_in(request["out"][position][head]);
      if (request.padded()) continue;
      if (request.has("snapshots")) state.expect_in(request, request["snapshots"][position][head]);
      if (request.has("ring_k")) expect_ring_entry(request, token, head, position);
    }
  }
}

void draw_norm(Draw& draw) {
  const bool has_norm = draw.include("norm_gate", 4);
  for (const char* name : kNorm) draw.set_included(name, has_norm);
  if (!has_norm) return;
  Random& random = draw.random();
  draw.data("norm_gate", draw.chance("steep norm gate", 8) ? 32 : 2, kModerateFills);
  draw.data("norm_weight", 1, kModerateFills);
  // A large epsilon shows whether it is under the root, and whether it joins the mean or the sum.
  const double epsilon = draw.chance("odd epsilon") ? std::exp2(random.uniform(-24, 3)) : 1e-6;
  draw.set("norm_eps", double{static_cast<float>(epsilon)});
}

void draw(Draw& draw) {
  const std::int64_t key_width = draw.size("K", 1, 260);
  const std::int64_t state_size = key_width * draw.size("V", 1, 160);
  const std::int64_t longest = draw.size("T", 1, 17);
  const std::int64_t requests = draw_delta_batch(draw, state_size, longest);
  draw.set_size("R", draw.pool_size(requests));
  draw.constant("L", longest + (draw.chance("long ring") ? draw.random().between(1, 3) : 0));
  draw.pack(requests, longest);
  const bool has_ring = draw.include("ring_k", 3);
  for (const char* name : kRings) draw.set_included(name, has_ring);
  draw.set_included("snapshots", !has_ring && !draw.chance("no snapshots", 6));
  if (!draw.include("snapshots")) draw.set_included("rows", false);
  draw_delta_step(draw, key_width);
  draw_norm(draw);
}

}  // namespace

Op gated_delta_verify_op() {
  return {
      .schema = schema(),
      .rejection = rejection,
      .precondition = precondition,
      .reference = reference,
      .draw = draw,
      .production = {qwen3_next("4 drafts", 64, {{"T", 4}}), kimi_k3("8 drafts", 64, {{"T", 8}}),
                     kimi_k3("ring and norm", 64,
                             {{"T", 2}, {"ring_k", 1}, {"norm_gate", 1}, {"activation", "silu"}})}};
}

}  // namespace tightlane
