#include <fmt/core.h>

#include "reference/math/delta_contract.h"
#include "reference/math/delta_rule.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(**The op.** Row i is the one token of request i. Without a
ring, a live request runs the step from M = state[slot, h], and stores out[i, h] = o and
state[slot, h] = M. With a ring, its state lacks the last m = write_pos[slot] steps:

    M = state[slot, h]
    M <- M diag(exp(ring_g[slot, h, j])) + ring_d[slot, h, j] ring_k[slot, ., j]^T     for j < m
    run the step;  out[i, h] = o

    if m = L - 1 or force_flush[i] is not 0:
        state[slot, h] = M;  write_pos[slot] = 0
    else:
        ring_d[slot, h, m] = d;  ring_k[slot, ., m] = unit(k);  ring_g[slot, h, m] = gamma
        write_pos[slot] = m + 1

Every head sees the old m, which must lie in [0, L). A kernel may round the replay's factors to its
intermediate precision or, unless `products` is `exact`, to TF32.

**Ownership.** Request i owns row i, and its slot of `state`, the rings and `write_pos`. Ring
positions from m on are dead. A flush leaves the rings unchanged, and any other step the state.

**Invalid input.** Only some of the three rings and `write_pos`, `force_flush` without them, and
L < 1.)";

const std::initializer_list<const char*> kRing{"ring_d", "ring_k", "ring_g", "write_pos"};

Schema schema() {
  return with_delta_step(
      {.name = "gated_delta_decode",
       .summary = "Runs one step of the gated delta rule a request, in place or through a ring.",
       .definition = kDefinition,
       .axes = {{"L", "ring position"}},
       .parameters = {inout("state", kF32 | DType::kBFloat16, {"S", "HV", "V", "K"}),
                      inout("ring_d", kAct | kF32, {"S", "HV", "L", "V"}).optional(),
                      inout("ring_k", kAct | kF32, {"S", "H", "L", "K"}).optional(),
                      inout("ring_g", kF32, {"S", "HV", "L", "K"}).last_axis_optional().optional(),
                      inout("write_pos", kI32, {"S"}).optional(),
                      in("force_flush", kI32, {"B"}).optional()}});
}

std::string rejection(const BoundCall& call) {
  if (std::string reason = only_some_of(call, kRing); !reason.empty()) return reason;
  if (call->has("force_flush") && !call->has("write_pos")) return "force_flush needs the rings";
  if (call->has("write_pos") && call.size("L") < 1) return "the rings have no position";
  return delta_step_rejection(call);
}

std::string precondition(const BoundCall& call) {
  if (const Tensor* cursors = call->find_tensor("write_pos")) {
    for (const Lane& lane : Batch(call).lanes) {
      if (lane.padded) continue;
      const std::int64_t pending = cursors->code(call->tensor("slots").code(lane.request));
      if (pending < 0 || pending >= call.size("L")) {
        return fmt::format("request {} has write_pos {}, outside its ring", lane.request, pending);
      }
    }
  }
  return delta_step_precondition(call);
}

void replay_ring(Request& request, DeltaHead& state, std::int64_t head, std::int64_t pending) {
  const Part gates = request["ring_g"][head];
  // A kernel may take each entry's decay from a running sum of the gates.
  Row gate_sum = Row::Zero(gates[0].size());
  for (std::int64_t entry = 0; entry < pending; ++entry) gate_sum += gates[entry].row().abs();
  const Row gate_error = running_sum_error(gate_sum, request.accumulator());
  for (std::int64_t entry = 0; entry < pending; ++entry) {
    const Inexact gamma{gates[entry].row(), gate_error};
    const Inexact d = loaded(request, request["ring_d"][head][entry].row());
    const Inexact k = loaded(request, request["ring_k"][key_head_of(request, head)][entry].row());
    state.replay(gamma, d, k, pending);
  }
}

void reference(Request& request) {
  const bool is_live = !request.padded();
  const bool has_ring = is_live && request.has("write_pos");
  const std::int64_t pending = has_ring ? request["write_pos"].integer() : 0;
  const bool flushes =
      !has_ring || request.real_or("force_flush", 0) != 0 || pending == request.size("L") - 1;
  for (std::int64_t head = 0; head < request.size("HV"); ++head) {
    DeltaHead state(request, initial_state(request, head, is_live));
    if (has_ring) replay_ring(request, state, head, pending);
    const DeltaToken token(request, head);
    const Inexact d = state.update(token);
    state.output(token).expect_in(request["out"][head]);
    if (!flushes) {
      d.expect_in(request["ring_d"][head][pending]);
      token.gamma.expect_in(request["ring_g"][head][pending]);
      if (leads_key_head(request, head)) {
        token.k.expect_in(request["ring_k"][key_head_of(request, head)][pending]);
      }
    } else if (is_live) {
      state.expect_in(request, request["state"][head]);
    }
  }
  if (has_ring) request["write_pos"].expect_code(flushes ? 0 : pending + 1);
}

void draw_ring(Draw& draw, std::int64_t key_width, std::int64_t positions) {
  Random& random = draw.random();
  draw.data("ring_d", 1, kModerateFills);
  draw.data("ring_k", stable_key_scale(key_width), kModerateFills);
  const double rate = draw.chance("odd ring gates") ? std::exp2(random.uniform(-6, 5)) : 0.5;
  const bool probe = draw.chance("whole ring gates", 4);
  draw.values("ring_g", [&] { return probe ? 0 : -rate * random.uniform(); });
  const bool at_edges = draw.chance("cursors at the edges");
  draw.values("write_pos", [&] {
    const std::int64_t any = random.below(positions);
    const std::int64_t last = positions - 1;
    return static_cast<double>(
        at_edges ? random.pick<std::int64_t>({0, std::max<std::int64_t>(last - 1, 0), last}) : any);
  });
  // Any value but 0 flushes, even one whose low byte is 0.
  draw.values("force_flush", [&] { return random.pick({0, 0, 0, 0, 1, 1, -1, 256}); });
}

void draw(Draw& draw) {
  const std::int64_t key_width = draw.size("K", 1, 260);
  const std::int64_t state_size = key_width * draw.size("V", 1, 160);
  const bool has_ring = draw.include("write_pos");
  for (const char* name : kRing) draw.set_included(name, has_ring);
  if (!has_ring) draw.set_included("force_flush", false);
  const std::int64_t positions = has_ring ? draw.size("L", 1, 33) : 0;
  draw_delta_batch(draw, state_size, 1 + positions / 2);
  draw_delta_step(draw, key_width);
  if (has_ring) draw_ring(draw, key_width, positions);
}

}  // namespace

Op gated_delta_decode_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {qwen3_next("plain", 128, {}), kimi_k3("plain", 128, {}),
                         qwen3_next("ring of 16", 64, {{"write_pos", 1}, {"L", 16}})}};
}

}  // namespace tightlane
