// Sample, count, penalise, and sample again.
#include "reference/draw.h"
#include "reference/edits.h"
#include "reference/math/sampling_bounds.h"
#include "reference/math/softmax.h"
#include "reference/scenario.h"

namespace tightlane {
namespace {

constexpr std::int64_t kStopToken = 0;

Schema schema() {
  return {
      .name = "penalised_sampling",
      .summary = "Samples several tokens a round, with penalties on all that came before.",
      .definition =
          "In each round a request's `probs` are softmax(`logits` - `frequency_penalty` * count), "
          "where count is how often "
          "it has drawn each token so far. Token 0 is masked until it has drawn `min_new_tokens`. "
          "It then draws one token "
          "for each of its `uniforms`. The counts live in a pool, in reverse order, beside a "
          "padded request.",
      .axes = {{"B", "request", AxisRole::kRequest}, {"R", "round"}, {"K", "draw"}, {"V", "token"}},
      .parameters = {in("logits", kF32, {"B", "R", "V"}), in("frequency_penalty", kF32, {"B"}),
                     in("min_new_tokens", kI32, {"B"}), in("uniforms", kF32, {"B", "R", "K"}),
                     out("probs", kF32, {"B", "R", "V"}), out("tokens", kI32, {"B", "R", "K"})}};
}

std::string precondition(const BoundCall& call) {
  const Row uniforms = reals_of(call->tensor("uniforms"));
  const bool holds =
      call.size("V") > 1 && (reals_of(call->tensor("logits")).abs() <= 64).all() &&
      (reals_of(call->tensor("frequency_penalty")).abs() <= kAdditivePenalties.most).all() &&
      (reals_of(call->tensor("min_new_tokens")) >= 0).all() &&
      (uniforms >= 0 && uniforms < 1).all();
  return holds ? "" : "an input is outside the range of the model";
}

void reference(Request& request) {
  const Rounding& rounding = request.accumulator();
  const double penalty = request["frequency_penalty"].real();
  Row counts = Row::Zero(request.size("V"));
  for (std::int64_t round = 0; round < request.size("R"); ++round) {
    const Row logits = request["logits"][round].row();
    Row x = logits - penalty * counts;
    if (counts.sum() < request["min_new_tokens"].real()) x[kStopToken] = -kInfinity;
    const Row error =
        rounding.after(8) * (logits.abs() + std::abs(penalty) * counts) + rounding.underflow;
    softmax(x, error, 1, rounding).expect_in(request["probs"][round], rounding);
    // Each draw was held to its uniform when it was made.
    request["uniforms"][round].row();
    Selection allowed = positions(std::isinf(x[kStopToken]) ? 1 : 0, x.size());
    for (std::int64_t draw = 0; draw < request.size("K"); ++draw) {
      ++counts[allowed[request["tokens"][round][draw].expect_one_of(allowed)]];
    }
  }
}

Call perform(const BoundCall& whole, Engine& engine) {
  const std::int64_t requests = whole.size("B");
  const std::int64_t rounds = whole.size("R");
  const std::int64_t draws = whole.size("K");
  const std::int64_t vocabulary = whole.size("V");
  Selection slots = positions(0, requests);
  std::ranges::reverse(slots);
  Selection padded_slots = slots;
  padded_slots.push_back(-1);
  Call update{{{"slots", integers(padded_slots)},
               {"accept_lens", integers(Selection(requests + 1, draws))},
               {"token_counts", Tensor::zeros(DType::kInt32, {requests, vocabulary})},
               {"num_generated", Tensor::zeros(DType::kInt32, {requests})}}};
  Call result = whole.call();
  result.set("probs", Tensor::zeros(DType::kFloat32, {requests, rounds, vocabulary}));
  result.set("tokens", Tensor::zeros(DType::kInt32, {requests, rounds, draws}));
  for (std::int64_t round = 0; round < rounds; ++round) {
    const Tensor probs =
        engine
            .replay("logits_to_probs",
                    {{{"logits", reshaped(select(whole->tensor("logits"), 1, {round}),
                                          {requests, vocabulary})},
                      {"temperature",
                       Tensor::of(DType::kFloat32, {requests}, std::vector<double>(requests, 1))},
                      {"token_counts", select(update.tensor("token_counts"), 0, slots)},
                      {"frequency_penalty", whole->value("frequency_penalty")},
                      {"stop_token_ids",
                       reshaped(integers(Selection(requests, kStopToken)), {requests, 1})},
                      {"num_generated", select(update.tensor("num_generated"), 0, slots)},
                      {"min_new_tokens", whole->value("min_new_tokens")},
                      {"probs", Tensor::output(DType::kFloat32, {requests, vocabulary})}}})
            .tensor("probs");
    assign(result.tensor("probs"), 1, round, probs);
    Tensor accepted = Tensor::zeros(DType::kInt32, {requests, draws});
    const Tensor uniforms = select(whole->tensor("uniforms"), 1, {round});
    for (std::int64_t draw = 0; draw < draws; ++draw) {
      const Call drawn =
          engine.replay("sample", {{{"probs", probs},
                                    {"uniforms", reshaped(select(uniforms, 2, {draw}), {requests})},
                                    {"out", Tensor::output(DType::kInt32, {requests})}}});
      assign(accepted, 1, draw, drawn.tensor("out"));
    }
    assign(result.tensor("tokens"), 1, round, accepted);
    Selection with_padding = positions(0, requests);
    with_padding.push_back(kFresh);
    update.set("accepted_tokens", select(accepted, 0, with_padding));
    update = engine.replay("penalty_update", update);
  }
  return result;
}

void draw(Draw& draw) {
  Random& random = draw.random();
  draw.size("V", 2, 40);
  draw.set_size("B", random.between(1, 3));
  draw.set_size("R", random.between(2, 4));
  draw.set_size("K", random.between(1, 3));
  draw.data("logits", 1, kModerateFills);
  draw.values("frequency_penalty", [&] { return random.uniform(-2, 2); });
  draw.values("min_new_tokens", [&] { return random.below(8); });
  draw.values("uniforms", [&] { return random.uniform(0, 0.999); });
}

// One call with n tokens equals n calls with one.
Call perform_by_token(const BoundCall& whole, Engine& engine) {
  Call result = whole.call();
  const Tensor& lengths = whole->tensor("accept_lens");
  for (std::int64_t token = 0; token < whole->tensor("accepted_tokens").shape()[1]; ++token) {
    Selection taken(lengths.size());
    for (std::int64_t request = 0; request < lengths.size(); ++request)
      taken[request] = lengths.code(request) > token ? 1 : 0;
    result.set("accept_lens", integers(taken));
    result.set("accepted_tokens", select(whole->tensor("accepted_tokens"), 1, {token}));
    result = engine.launch("penalty_update", result);
  }
  return result;
}

}  // namespace

std::vector<Scenario> penalties_scenarios() {
  Scenario by_token = split_of("penalty_update", "penalty_update_by_token",
                               "Counts each accepted token in a call of its own.", {});
  by_token.perform = perform_by_token;
  return {by_token,
          {.op = {.schema = schema(),
                  .precondition = precondition,
                  .reference = reference,
                  .draw = draw},
           .check = "sequence",
           .members = {"logits_to_probs", "sample", "penalty_update"},
           .perform = perform,
           .needs = {{"logits_to_probs", {"token_counts", "frequency_penalty", "stop_token_ids"}},
                     {"sample", {"uniforms"}}}}};
}

}  // namespace tightlane
