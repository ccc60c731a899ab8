// A prompt in consecutive calls, which hand the state on through the pool.
#include <algorithm>

#include "reference/draw.h"
#include "reference/edits.h"
#include "reference/scenario.h"

namespace tightlane {
namespace {

constexpr std::array<std::string_view, 2> kOps{"causal_conv1d_prefill", "gated_delta_prefill"};

template <int kOp>
Call perform(const BoundCall& whole, Engine& engine) {
  const std::int64_t chunk = whole->integer("chunk");
  const Batch batch(whole);
  std::int64_t longest = 1;
  for (const Lane& lane : batch.lanes) longest = std::max(longest, lane.tokens);

  Call result = whole.call();
  Tensor& out = result.tensor("out");
  out = Tensor::zeros(out.dtype(), out.shape());
  const std::int64_t row = product(std::span(out.shape()).subspan(1)) * out.element_bytes();
  for (std::int64_t done = 0; done < longest; done += chunk) {
    Packing packing(batch);
    packing.tail.clear();
    Selection rows;
    for (const Lane& lane : batch.lanes) {
      Selection& tokens = packing.entries[lane.request].tokens;
      tokens = positions(lane.first_token + done,
                         lane.first_token + std::min(done + chunk, lane.tokens));
      rows.insert(rows.end(), tokens.begin(), tokens.end());
    }
    Call part = repack(whole, packing);
    part.erase("chunk");
    if (done > 0) {
      const auto requests = std::ssize(batch.lanes);
      part.set("has_initial_state",
               Tensor::of(DType::kBool, {requests}, std::vector<double>(requests, 1)));
    }
    const auto carry_pools = [&](Call& to, const Call& from) {
      for (const Parameter& pool : whole.schema().parameters) {
        if (pool.direction == Direction::kInOut) to.set(pool.name, from.value(pool.name));
      }
    };
    carry_pools(part, result);
    part = engine.launch(kOps[kOp], part);
    carry_pools(result, part);
    for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
      std::ranges::copy(part.tensor("out").bytes().subspan(index * row, row),
                        &out.mutable_bytes()[rows[index] * row]);
    }
  }
  return result;
}

template <int kOp>
Scenario chunked() {
  Scenario scenario = split_of(kOps[kOp], "chunked_" + std::string(kOps[kOp]),
                               "Runs each prompt in calls of at most `chunk` tokens.", {"chunk"});
  scenario.op.precondition = [](const BoundCall& call) -> std::string {
    if (call->integer("chunk") < 1) return "chunk is below 1";
    const Tensor* state = call->find_tensor("state");
    if (state != nullptr && state->dtype() != DType::kFloat32)
      return "a state that rounds between calls gives another result";
    const Rule own = op_named(kOps[kOp]).precondition;
    return own != nullptr ? own(call) : "";
  };
  scenario.op.draw = [](Draw& draw) {
    if (draw.takes("state")) draw.set_type("state", DType::kFloat32);
    op_named(kOps[kOp]).draw(draw);
    // Short chunks too, which leave part of a convolution's window in place.
    const std::int64_t rows = draw.tensor("out")->shape()[0];
    draw.set("chunk", draw.random().between(1 + rows / 8, 2 + rows / 2));
  };
  scenario.perform = perform<kOp>;
  scenario.roundings = 2;
  scenario.needs = {{scenario.members[0], {"has_initial_state"}}};
  return scenario;
}

}  // namespace

std::vector<Scenario> chunked_prefill_scenarios() { return {chunked<0>(), chunked<1>()}; }

}  // namespace tightlane
