#include <fmt/core.h>

#include <map>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(For each live request b, with r = `slots[b]` and n = `accept_lens[b]`:

    token_counts[r, v] += the number of i < n with accepted_tokens[b, i] = v
    num_generated[r] += n

n counts the accepted drafts and the bonus token, and repeats all count. The result is exact, so one
call with n tokens equals n calls with one.

A request owns row r of both state tensors, and all other rows stay unchanged. Tokens from n on are
dead and may be out of range; so are a padded request's tokens and length.

Preconditions: live requests have distinct slots in [0, R); n lies in [0, K]; committed tokens lie
in [0, V); no sum exceeds 2^31 - 1.)";

Schema schema() {
  return {
      .name = "penalty_update",
      .summary = "Counts the tokens that a step committed, for penalties and minimum lengths.",
      .definition = kDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"K", "position"},
               {"R", "slot", AxisRole::kSlot},
               {"V", "token"}},
      .parameters = {in("accepted_tokens", kI32 | kI64, {"B", "K"}).as(Role::kIndex, {"V"}),
                     in("accept_lens", kI32, {"B"}),
                     in("slots", kI32, {"B"}).as(Role::kSlots, {"R"}),
                     inout("token_counts", kI32, {"R", "V"}), inout("num_generated", kI32, {"R"})},
      .conventions = {{"pad_slot",
                       {"negative", "none"},
                       "A slot below 0 marks padding, or every request is live."}}};
}

std::string precondition(const BoundCall& call) {
  const Tensor& counts = call->tensor("token_counts");
  for (const Lane& lane : Batch(call).lanes) {
    if (lane.padded) continue;
    const std::int64_t slot = call->tensor("slots").code(lane.request);
    const std::int64_t length = call->tensor("accept_lens").code(lane.request);
    if (length < 0 || length > call.size("K")) {
      return fmt::format("accept_lens[{}] is {}, outside [0, K]", lane.request, length);
    }
    if (call->tensor("num_generated").code(slot) + length > INT32_MAX) {
      return fmt::format("num_generated[{}] would overflow", slot);
    }
    std::map<Code, Code> repeats;
    for (std::int64_t position = 0; position < length; ++position) {
      const Code token =
          call->tensor("accepted_tokens").code(lane.request * call.size("K") + position);
      if (token < 0 || token >= call.size("V")) {
        return fmt::format("accepted_tokens[{}] commits {}, outside [0, V)", lane.request, token);
      }
      if (counts.code(slot * call.size("V") + token) + ++repeats[token] > INT32_MAX) {
        return fmt::format("token_counts[{}, {}] would overflow", slot, token);
      }
    }
  }
  return {};
}

void expect_added(const Part& counter, Code amount) {
  counter.expect_code(counter.integer() + amount);
}

void reference(Request& request) {
  if (request.padded()) return;
  const std::int64_t length = request["accept_lens"].integer();
  if (length == 0) return;
  std::map<Code, Code> repeats;
  for (const Code token : request["accepted_tokens"].slice(0, length).codes()) ++repeats[token];
  for (const auto& [token, count] : repeats) expect_added(request["token_counts"][token], count);
  expect_added(request["num_generated"], length);
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t width = draw.size("K", 1, 140);
  const std::int64_t requests = draw.requests(260);
  const std::int64_t vocabulary = draw.size("V", 1, 70000);
  draw.set_size("R", draw.pool_size(requests));

  const bool all_accepted = draw.chance("all accepted", 4);
  draw.values("accept_lens", [&] { return all_accepted ? width : random.between(0, width); });
  // A few neighbouring ids make repeats, which parallel writes can lose.
  const std::int64_t spread =
      draw.chance("repeats", 3) ? std::min<std::int64_t>(vocabulary, 3) : vocabulary;
  const std::int64_t first = random.pick({std::int64_t{0}, vocabulary - spread});
  draw.values("accepted_tokens", [&] { return first + random.below(spread); });
  // Beside the limits of narrower counters, a float32's among them.
  const std::int64_t start =
      draw.chance("long history", 4)
          ? random.pick<std::int64_t>({254, 32766, 65534, (1 << 24) - 1, INT32_MAX - width - 2})
          : 0;
  for (const char* name : {"token_counts", "num_generated"}) {
    draw.values(name, [&] { return start + random.below(3); });
  }
}

}  // namespace

Op penalty_update_op() {
  return {.schema = schema(),
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {{"Llama-3, decode", 256, {{"K", 1}, {"V", 128256}, {"all accepted", 1}}},
                         {"Qwen3, DFlash", 256, {{"K", 16}, {"V", 151936}}}}};
}

}  // namespace tightlane
