#include "reference/math/delta_chunks.h"
#include "reference/math/delta_contract.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(**The op.** A live request with at least one token starts
from M = state[slot, h] if `has_initial_state[i]`, and otherwise from zero. It runs the step on its
rows in order, with out[n, h] = o, and then stores state[slot, h] = M. An absent
`has_initial_state` is false throughout.

The bound admits kernels that work on chunks of 64 tokens, or of any size that divides 64, and that
round the factors of their matrix products to their intermediate precision or, unless `products` is
`exact`, to TF32. It is a worst case, so with such factors it is loose for a head that remembers
many tokens. A chunk mixes later tokens in with weight zero, so a term that overflows or is not
finite leaves all of that request's outputs and state unspecified in that head.

**Ownership.** Request i owns its rows and its slot. Without an initial state, what the slot held is
dead. A request with no tokens changes nothing.)";

Schema schema() {
  return with_delta_step(
      {.name = "gated_delta_prefill",
       .summary = "Runs the gated delta rule over prompts and stores each one's final state.",
       .definition = kDefinition,
       .axes = {{"N", "token", AxisRole::kToken}},
       .parameters = {in("query_start_loc", kI32, {"B+1"}).as(Role::kOffsets, {"N"}),
                      in("has_initial_state", kBoolean, {"B"}).optional(),
                      inout("state", kF32 | DType::kBFloat16, {"S", "HV", "V", "K"})},
       .conventions = {query_padding_convention(),
                       {"positive_gate",
                        {"grows", "unspecified"},
                        "A gamma above 0 makes the state grow; or the kernel relies on gates that "
                        "forget, and it leaves that head of that request unspecified."}}});
}

void run_head(Request& request, std::int64_t head, bool resumes) {
  DeltaHead state(request, initial_state(request, head, resumes));
  DeltaChunks chunks(request, state);
  std::vector<Inexact> outputs;
  outputs.reserve(request.tokens());
  bool grows = false;
  for (std::int64_t token = 0; token < request.tokens(); ++token) {
    const DeltaToken inputs(request, head, token);
    grows = grows || (inputs.gamma.value > 0).any();
    outputs.push_back(chunks.step(inputs));
  }
  const bool is_lost =
      chunks.is_lost() || (grows && request.convention("positive_gate") == "unspecified");
  for (std::int64_t token = 0; token < request.tokens(); ++token) {
    const Part out = request["out"][token][head];
    is_lost ? out.leave_unspecified() : outputs[token].expect_in(out);
  }
  if (request.padded()) return;
  const Part stored = request["state"][head];
  is_lost ? stored.leave_unspecified() : state.expect_in(request, stored);
}

void reference(Request& request) {
  if (request.tokens() == 0) return;
  const bool resumes = !request.padded() && request.real_or("has_initial_state", 0) != 0;
  for (std::int64_t head = 0; head < request.size("HV"); ++head) run_head(request, head, resumes);
}

void draw(Draw& draw) {
  // Sizes share a budget, so the length and the widths take turns at going first.
  const bool is_long = draw.chance("long prompts", 4);
  const auto length = [&] { return draw.length("tokens", 1, 200, 24); };
  std::int64_t longest = is_long ? length() : 0;
  const std::int64_t key_width = draw.size("K", 1, 260);
  const std::int64_t state_size = key_width * draw.size("V", 1, 160);
  if (!is_long) longest = length();
  // A NaN takes a whole head out of judgement, so a case needs others beside it.
  const std::int64_t requests = draw_delta_batch(draw, state_size, 1 + longest / 32);
  draw.pack(requests, longest);
  draw.set_included("has_initial_state", !draw.chance("all prompts are new", 4));
  draw_delta_step(draw, key_width);
}

}  // namespace

Op gated_delta_prefill_op() {
  return {.schema = schema(),
          .rejection = delta_step_rejection,
          .precondition = delta_step_precondition,
          .reference = reference,
          .draw = draw,
          .production = {qwen3_next("1 of 8 ranks", 4, {{"tokens", 2048}}, 8),
                         kimi_k3("256 tokens", 8, {{"tokens", 256}})}};
}

}  // namespace tightlane
