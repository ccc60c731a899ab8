#include "reference/draw.h"
#include "reference/math/sampling_bounds.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
`status[b]` is 0, or the number of the first rule that request b breaks. NaN breaks any rule.

| Rule | Under `strict` |
|---|---|
| 1 | `temperature` in [0, 1e30] |
| 2 | `top_p` in [1e-30, 1] |
| 3 | `top_k` is -1, or in [1, 2^31 - 1] |
| 4 | `min_p` in [0, 1] |
| 5, 6 | `frequency_penalty` and `presence_penalty` in [-2, 2] |
| 7 | `repetition_penalty` in [1e-6, 2] |
| 8 | 0 <= `min_new_tokens` <= `max_new_tokens` <= 2^31 - 1 |
| 9, 10 | each bias has an id in [0, `vocab_size`) and a value in [-1e30, 1e30] |

Invalid: `vocab_size` < 1, and a `bias_indptr` that does not start at 0, decreases or ends past N.
)";

Schema schema() {
  return {.name = "validate_sampling_params",
          .summary = "Refuses a request whose parameters could break the sampler.",
          .definition = kDefinition,
          .on_host = true,
          .axes = {{"B", "request", AxisRole::kRequest}, {"N", "bias", AxisRole::kToken}},
          .parameters = {scalar("vocab_size", Kind::kInteger), in("temperature", kF64, {"B"}),
                         in("top_p", kF64, {"B"}), in("top_k", kI64, {"B"}),
                         in("min_p", kF64, {"B"}), in("frequency_penalty", kF64, {"B"}),
                         in("presence_penalty", kF64, {"B"}), in("repetition_penalty", kF64, {"B"}),
                         in("min_new_tokens", kI64, {"B"}), in("max_new_tokens", kI64, {"B"}),
                         in("bias_indptr", kI64, {"B+1"}).as(Role::kOffsets, {"N"}),
                         in("bias_token_ids", kI64, {"N"}), in("bias_values", kF64, {"N"}),
                         out("status", kI32, {"B"})},
          .conventions = {{"param_bounds",
                           {"strict", "sglang", "vllm"},
                           "Or an engine's looser rules, judged only on zero against non-zero."}}};
}

std::string rejection(const BoundCall& call) {
  return call->integer("vocab_size") < 1 ? "vocab_size is below 1" : "";
}

void reference(Request& request) {
  const double temperature = request["temperature"].real();
  const double top_p = request["top_p"].real();
  const std::int64_t top_k = request["top_k"].integer();
  const double repetition = request["repetition_penalty"].real();
  const std::int64_t shortest = request["min_new_tokens"].integer();
  const std::int64_t longest = request["max_new_tokens"].integer();
  const Codes ids = request["bias_token_ids"].codes();
  const Row biases = request["bias_values"].row();
  const bool lengths_ordered = 0 <= shortest && shortest <= longest;

  // Rule n is at n - 1.
  std::array holds{kTemperatures.holds(temperature),
                   kTopPs.holds(top_p),
                   top_k == -1 || (top_k >= 1 && top_k <= INT32_MAX),
                   kMinPs.holds(request["min_p"].real()),
                   kAdditivePenalties.holds(request["frequency_penalty"].real()),
                   kAdditivePenalties.holds(request["presence_penalty"].real()),
                   kRepetitionPenalties.holds(repetition),
                   lengths_ordered && longest <= INT32_MAX,
                   (ids >= 0 && ids < request.call().integer("vocab_size")).all(),
                   (biases >= kBiases.least && biases <= kBiases.most).all()};
  const std::string_view bounds = request.convention("param_bounds");
  if (bounds != "strict") holds[1] = top_p > 0 && top_p <= 1;
  if (bounds == "sglang") {
    holds[0] = temperature >= 0 && temperature < kInfinity;
    holds[2] = top_k == -1 || top_k >= 1 || temperature < kGreedyBelow;
    holds[7] = lengths_ordered;
  } else if (bounds == "vllm") {
    holds[0] = !(temperature < 0);
    holds[2] = top_k >= -1;
    holds[6] = !(repetition <= 0);
    holds[7] = lengths_ordered && longest >= 1;
    holds[9] = true;
  }

  const auto* broken = std::ranges::find(holds, false);
  Code status = broken == holds.end() ? 0 : broken - holds.begin() + 1;
  // An engine says only yes or no.
  const std::optional<Row> got = request["status"].observed();
  if (bounds != "strict" && status != 0 && got && (*got)[0] != 0) status = Code((*got)[0]);
  request["status"].expect_code(status);
}

// A value at, just inside, just outside or far outside an end of the range.
double around(const Range& range, Random& random) {
  const double end = random.one_in(2) ? range.least : range.most;
  return random.pick({end, std::nextafter(end, kInfinity), std::nextafter(end, -kInfinity),
                      end * 10, end / 10, end * std::exp2(random.uniform(-90, 90)), 0.0, -1.0});
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t vocabulary = draw.size("vocab_size", 1, 262208);
  draw.set("vocab_size", vocabulary);
  const std::int64_t requests = draw.requests(33);
  const std::int64_t biases = draw.size("biases", 1, 300);
  draw.pack(requests, biases);

  // Only the first broken rule shows, so a request seldom has two values near an end.
  const auto daring = [&](std::int64_t values) {
    return !draw.production() && random.one_in(6 * values);
  };
  const auto reals = [&](const char* name, Range allowed, Range usual, std::int64_t values = 1) {
    draw.values(name, [&] {
      return daring(values) ? around(allowed, random) : random.uniform(usual.least, usual.most);
    });
  };
  reals("temperature", kTemperatures, {0, 2});
  reals("top_p", kTopPs, {0.5, 1});
  reals("min_p", kMinPs, {0, 0.1});
  reals("frequency_penalty", kAdditivePenalties, kAdditivePenalties);
  reals("presence_penalty", kAdditivePenalties, kAdditivePenalties);
  reals("repetition_penalty", kRepetitionPenalties, {0.5, 2});
  reals("bias_values", kBiases, {-100, 100}, biases);

  const auto integers = [&](const char* name, std::int64_t least, std::int64_t most,
                            std::int64_t limit, std::int64_t values = 1) {
    constexpr std::int64_t kWraps = std::int64_t{1} << 32;
    draw.values(name, [&] {
      return daring(values) ? random.pick<std::int64_t>(
                                  {-2, -1, 0, 1, limit - 1, limit, limit + 1, kWraps + 1})
                            : random.between(least, most);
    });
  };
  integers("top_k", 1, 64, INT32_MAX);
  integers("min_new_tokens", 0, 4, INT32_MAX);
  integers("max_new_tokens", 4, 12, INT32_MAX);
  integers("bias_token_ids", 0, vocabulary - 1, vocabulary, biases);
}

}  // namespace

Op validate_sampling_params_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {{"300 biases", 1, {{"vocab_size", 151936}, {"biases", 300}}}}};
}

}  // namespace tightlane
