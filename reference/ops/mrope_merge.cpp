#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(A table holds each token's time, height and width. A delta is a turn's largest position plus one,
less its token count, so images make it negative. A length of 0 stands for an absent field.

    positions_out = positions, then other_positions, with no offset     (empty if La = 0)
    delta_out     = delta, then other_delta
    cache_valid   = false                                               (unspecified if Db = 0)
    decode_positions[a, j] = positions_out[a, seq_lens[j] - 1]     if the table has that token
                           = seq_lens[j] - 1 + d                   otherwise

Here d is the last entry of `delta_out`, or 0 if it has none. With La = 0 the new turn's table does
not start at token 0, so it is dropped for the engine to rebuild.

Everything belongs to one request. `delta_cache`, which an earlier decode stored, and the old
`cache_valid` are dead. Without a new delta a stored value is still right, so it need not be dropped.

A table without three rows, an output of another length and a sequence length below 1 are rejected.)";

constexpr std::int64_t kRotaryAxes = 3;

Schema schema() {
  const auto length = [](const char* name, const char* noun) {
    return Axis{name, noun, AxisRole::kFeature, true};
  };
  return {
      .name = "mrope_merge",
      .summary = "Merges a new turn's multimodal rotary positions into the earlier turns'.",
      .definition = kDefinition,
      .on_host = true,
      .axes = {length("La", "earlier token"), length("Lb", "new token"),
               length("Da", "earlier delta"), length("Db", "new delta"), length("Q", "decode")},
      .parameters = {in("positions", kI64, {"3", "La"}), in("other_positions", kI64, {"3", "Lb"}),
                     in("delta", kI64, {"Da"}), in("other_delta", kI64, {"Db"}),
                     in("delta_cache", kI64, {"1"}), inout("cache_valid", kBoolean, {"1"}),
                     in("seq_lens", kI64, {"Q"}),
                     // No sum of axes says that it is empty if La is 0; `rejection` does.
                     out("positions_out", kI64, {"3", "La+Lb"}).any_shape(),
                     out("delta_out", kI64, {"Da+Db"}), out("decode_positions", kI64, {"3", "Q"})}};
}

std::int64_t merged_length(std::int64_t earlier, std::int64_t added) {
  return earlier > 0 ? earlier + added : 0;
}

std::string rejection(const BoundCall& call) {
  const std::int64_t length = merged_length(call.size("La"), call.size("Lb"));
  if (call->tensor("positions_out").shape() != Shape{kRotaryAxes, length}) {
    return fmt::format("positions_out is not [3, {}]", length);
  }
  return (reals_of(call->tensor("seq_lens")) < 1).any() ? "a sequence length is below 1" : "";
}

std::string precondition(const BoundCall& call) {
  for (const char* name : {"delta", "other_delta", "seq_lens"}) {
    if ((reals_of(call->tensor(name)).abs() >= 0x1p62).any()) {
      return fmt::format("{} is so large that a position could overflow", name);
    }
  }
  return {};
}

Codes joined(const Part& first, const Part& second) {
  Codes codes(first.size() + second.size());
  codes.head(first.size()) = first.codes();
  codes.tail(second.size()) = second.codes();
  return codes;
}

void reference(Request& request) {
  const Codes deltas = joined(request["delta"], request["other_delta"]);
  request["delta_out"].expect_codes(deltas);
  if (request.size("Db") > 0) {
    request["cache_valid"].expect_code(0);
  } else {
    request["cache_valid"].leave_unspecified();
  }
  const Code delta = deltas.size() > 0 ? deltas[deltas.size() - 1] : 0;
  const Codes tokens = request["seq_lens"].codes() - 1;
  for (std::int64_t axis = 0; axis < kRotaryAxes; ++axis) {
    const Codes table = request.size("La") > 0
                            ? joined(request["positions"][axis], request["other_positions"][axis])
                            : Codes();
    request["positions_out"][axis].expect_codes(table);
    request["decode_positions"][axis].expect_codes(tokens.unaryExpr(
        [&](Code token) { return token < table.size() ? table[token] : token + delta; }));
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  // Each field is often absent.
  const auto length = [&](const char* axis, std::int64_t most) {
    return draw.size(axis, 0, draw.chance(fmt::format("no {}", axis), 3) ? 0 : most);
  };
  const std::int64_t earlier = length("La", 300);
  const std::int64_t merged = merged_length(earlier, length("Lb", 300));
  length("Da", 5);
  length("Db", 3);
  draw.size("Q", 0, 9);
  draw.set("positions_out", Tensor::output(DType::kInt64, {kRotaryAxes, merged}));

  const std::int64_t reach = draw.chance("past 32 bits", 8) ? std::int64_t{1} << 34 : 99 + merged;
  for (const char* name : {"positions", "other_positions"}) {
    draw.values(name, [&] { return random.below(reach); });
  }
  for (const char* name : {"delta", "other_delta", "delta_cache"}) {
    draw.values(name, [&] { return random.between(-reach, reach / 8); });
  }
  draw.values("cache_valid", [&] { return random.below(2); });
  draw.values("seq_lens", [&] {
    const auto length = random.pick<std::int64_t>({1, earlier, earlier + 1, merged, merged + 1,
                                                   random.between(0, merged), random.below(reach)});
    return std::max<std::int64_t>(length, 1);
  });
}

}  // namespace

Op mrope_merge_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {{"Qwen2.5-VL, a second turn",
                          1,
                          {{"La", 4096}, {"Lb", 2048}, {"Da", 1}, {"Db", 1}, {"Q", 1}}},
                         {"Qwen3-VL, a long conversation",
                          1,
                          {{"La", 28672}, {"Lb", 4096}, {"Da", 7}, {"Db", 1}, {"Q", 8}}}}};
}

}  // namespace tightlane
