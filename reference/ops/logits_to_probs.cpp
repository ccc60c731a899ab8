#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/math/sampling_bounds.h"
#include "reference/math/softmax.h"

namespace tightlane {
namespace {

constexpr double kLargestLogit = 1e26;
constexpr Range kCounts{0, kInfinity};

constexpr const char* kDefinition = R"(
Let a = `frequency_penalty` * count + `presence_penalty` * [count > 0]. Where count > 0 or
`prompt_mask` is set, r(x) is x * `repetition_penalty` for x < 0 and x / `repetition_penalty` else.

    sglang:  x = r(logit - a) + bias          vllm:  x = r(logit + bias) - a

While `num_generated` < `min_new_tokens`, x is -inf at each stop id from 0 up. `probs` is
softmax(x / `temperature`), and sums to 1 within 1e-4. Below a temperature of 1e-6 it is 1 at the
first maximum. A row is unspecified if a logit is NaN, +inf or past 1e26, or if every x is -inf.

Invalid: V < 1, and part of the three stop arguments. Preconditions: parameters that `strict`
admits, no negative count, and active stop ids below V.
)";

Schema schema() {
  return {
      .name = "logits_to_probs",
      .summary = "Applies bias, penalties, the stop mask and temperature, then a softmax.",
      .definition = kDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"V", "token"},
               {.name = "M", .noun = "stop token", .may_be_empty = true}},
      .parameters = {in("logits", kAct | kF32, {"B", "V"}), in("temperature", kF32, {"B"}),
                     in("logit_bias", kF32, {"B", "V"}).optional(),
                     in("token_counts", kI32, {"B", "V"}).optional(),
                     in("prompt_mask", kBoolean, {"B", "V"}).optional(),
                     in("repetition_penalty", kF32, {"B"}).optional(),
                     in("frequency_penalty", kF32, {"B"}).optional(),
                     in("presence_penalty", kF32, {"B"}).optional(),
                     in("stop_token_ids", kI32, {"B", "M"}).as(Role::kIndex, {"V"}).optional(),
                     in("num_generated", kI32, {"B"}).optional(),
                     in("min_new_tokens", kI32, {"B"}).optional(), out("probs", kF32, {"B", "V"})},
      .conventions = {{"logit_order", {"sglang", "vllm"}, "The order of bias and penalties."}}};
}

std::string rejection(const BoundCall& call) {
  if (call.size("V") < 1) return "logits has no token";
  const bool stops = call->has("stop_token_ids");
  if (stops != call->has("num_generated") || stops != call->has("min_new_tokens")) {
    return "stop_token_ids, num_generated and min_new_tokens come together";
  }
  return {};
}

std::string precondition(const BoundCall& call) {
  for (const auto& [name, allowed] : {std::pair{"temperature", kTemperatures},
                                      {"logit_bias", kBiases},
                                      {"token_counts", kCounts},
                                      {"repetition_penalty", kRepetitionPenalties},
                                      {"frequency_penalty", kAdditivePenalties},
                                      {"presence_penalty", kAdditivePenalties},
                                      {"num_generated", kCounts},
                                      {"min_new_tokens", kCounts}}) {
    if (!call->has(name)) continue;
    const Row values = reals_of(call->tensor(name));
    const Range range = allowed.in_float32();
    if (!(values >= range.least && values <= range.most).all()) {
      return fmt::format("{} is outside [{}, {}]", name, allowed.least, allowed.most);
    }
  }
  if (!call->has("stop_token_ids")) return {};
  const Tensor& stops = call->tensor("stop_token_ids");
  for (std::int64_t element = 0; element < stops.size(); ++element) {
    const std::int64_t request = element / call.size("M");
    if (stops.code(element) >= call.size("V") && call->tensor("num_generated").code(request) <
                                                     call->tensor("min_new_tokens").code(request)) {
      return "a stop token is outside the vocabulary";
    }
  }
  return {};
}

struct Scores {
  Row x;
  Row error;
  Eigen::Array<bool, 1, Eigen::Dynamic> exact;  // No order of operations rounds these.
};

// Sums, and halves and doubles, of a few such numbers fit float32.
auto is_short(const Row& values) {
  return values.abs() <= 1024 && (values * 256).floor() == values * 256;
}

Scores penalised(Request& request, const Row& z) {
  const auto row_or_zero = [&](const char* name) -> Row {
    return request.has(name) ? request[name].row() : Row::Zero(z.size());
  };
  const Row bias = row_or_zero("logit_bias");
  const Row count = row_or_zero("token_counts");
  const Row seen = (count + row_or_zero("prompt_mask")).min(1);
  const double repetition = request.real_or("repetition_penalty", 1);
  const Row frequency = request.real_or("frequency_penalty", 0) * count;
  const Row presence = request.real_or("presence_penalty", 0) * count.min(1);
  const auto repeated = [&](const Row& x) -> Row {
    return (seen > 0).select((x < 0).select(x * repetition, x / repetition), x);
  };

  Scores scores;
  if (request.convention("logit_order") == "sglang") {
    scores.x = repeated(z - frequency - presence) + bias;
  } else {
    scores.x = repeated(z + bias) - frequency - presence;
  }
  const Rounding& rounding = request.accumulator();
  const Row terms = z.abs() + bias.abs() + frequency.abs() + presence.abs();
  const Row stretch = 1 + seen * (std::max(repetition, 1 / repetition) - 1);
  scores.error = (8 * rounding.relative * terms + rounding.underflow * (2 + count)) * stretch;
  const bool repeats_exactly = repetition == 0.5 || repetition == 1 || repetition == 2;
  scores.exact = (seen == 0 && bias == 0 && z.abs() >= rounding.underflow) ||
                 (is_short(z) && is_short(bias) && is_short(frequency) && is_short(presence) &&
                  seen <= (repeats_exactly ? 1 : 0));

  if (request.has("stop_token_ids") &&
      request["num_generated"].integer() < request["min_new_tokens"].integer()) {
    for (const Code token : request["stop_token_ids"].codes()) {
      if (token >= 0) scores.x[token] = -kInfinity;
    }
  }
  scores.error = (scores.x == -kInfinity).select(0, scores.error);
  return scores;
}

// The lowest index of the maximum, or the kernel's choice if rounding could have led to it.
Eigen::Index greedy_choice(const Scores& scores, const std::optional<Row>& got) {
  Eigen::Index choice = 0;
  if (got) {
    choice = std::ranges::find(*got, 1.0) - got->begin();
    if (choice < got->size()) {
      const Row error = scores.exact.select(0, scores.error);
      const Row least = scores.x - error;
      const double most = scores.x[choice] + error[choice];
      if ((least.head(choice) < most).all() && (least <= most).all()) return choice;
    }
  }
  return std::ranges::max_element(scores.x) - scores.x.begin();
}

void reference(Request& request) {
  const Row z = request["logits"].row();
  const double temperature = request["temperature"].real();
  const Scores scores = penalised(request, z);
  const Part probs = request["probs"];
  if (!(z.abs() <= kLargestLogit || z == -kInfinity).all() || (scores.x == -kInfinity).all()) {
    probs.leave_unspecified();
  } else if (temperature < static_cast<float>(kGreedyBelow)) {
    probs.expect(one_hot(z.size(), greedy_choice(scores, probs.observed())), Row::Zero(z.size()));
  } else {
    softmax(scores.x, scores.error, temperature, request.accumulator())
        .expect_in(probs, request.accumulator());
  }
}

// -inf is how callers mask: single tokens, or runs that fill a thread's or a split's whole share.
void mask_logits(Tensor& logits, Random& random) {
  const std::int64_t width = logits.shape()[1];
  for (std::int64_t row = 0; row < logits.shape()[0]; ++row) {
    const std::int64_t length = random.pick({width - 1, random.below(width), std::int64_t{1}});
    logits.fill_code(row * width + random.between(0, width - length), std::min(length, width - 1),
                     encode(logits.dtype(), -kInfinity));
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t vocabulary = draw.size("V", 1, 33000);
  draw.requests(33);
  // The ends of what admission accepts are where a sampler overflows.
  const bool extreme = draw.chance("extreme parameters", 4);
  const bool round = draw.chance("round parameters", 3);
  const auto parameter = [&](const char* name, Range usual, std::initializer_list<double> rounds,
                             std::initializer_list<double> ends) {
    draw.values(name, [&] {
      if (extreme && random.one_in(2)) return random.pick(ends);
      return round ? random.pick(rounds) : random.uniform(usual.least, usual.most);
    });
  };
  draw.data("logits", draw.chance("huge logits", 12) ? 1e24 : 4, kModerateFills);
  if (draw.chance("masked logits", 4)) mask_logits(*draw.tensor("logits"), random);
  parameter("temperature", {0.3, 1.5}, {0, 1, 0.5},
            {0, 9e-7, kGreedyBelow, 1e-3, kTemperatures.most});
  parameter("repetition_penalty", {0.7, 2}, {0.5, 1, 2}, {kRepetitionPenalties.least, 2});
  parameter("frequency_penalty", {-0.5, 0.5}, {0, 0.5, -1}, {-2, 2});
  parameter("presence_penalty", {-1, 1}, {0, 0.5, -1}, {-2, 2});
  parameter("logit_bias", {-2, 2}, {0, 0, 1, -100}, {0, 0, 100, -1e9, kBiases.least, kBiases.most});
  draw.values("token_counts", [&] {
    return extreme && random.one_in(8) ? INT32_MAX : random.pick({0, 0, 0, 1, 3});
  });

  const bool stops = draw.include("stop_token_ids");
  draw.set_included("num_generated", stops);
  draw.set_included("min_new_tokens", stops);
  if (stops) draw.size("M", 0, 40);
  draw.values("stop_token_ids", [&] { return random.one_in(4) ? -1 : random.below(vocabulary); });
  // Some cross the end of a narrow integer.
  const std::int64_t earlier = random.pick({0, 0, 254, 65534});
  draw.values("num_generated", [&] { return draw.production() ? 0 : earlier + random.below(3); });
  draw.values("min_new_tokens",
              [&] { return earlier + random.between(draw.production() ? 1 : 0, 3); });
}

Production model(const std::string& name, std::int64_t vocabulary, std::vector<Pin> pins = {}) {
  pins.emplace_back("V", vocabulary);
  return {name, 256, std::move(pins)};
}

}  // namespace

Op logits_to_probs_op() {
  const Pin float_logits("logits", "float32");
  const std::vector<Pin> penalties{float_logits,
                                   {"logit_bias", 1},
                                   {"token_counts", 1},
                                   {"repetition_penalty", 1},
                                   {"frequency_penalty", 1},
                                   {"presence_penalty", 1},
                                   {"stop_token_ids", 1},
                                   {"M", 8}};
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {
              model("Llama 3, float32", 128256, {float_logits}), model("DeepSeek V3", 129280),
              model("Qwen3, float32, penalties", 151936, penalties),
              model("Kimi K2, float32", 163840, {float_logits}), model("gpt-oss", 201088),
              model("Gemma 3, float32", 262208, {float_logits})}};
}

}  // namespace tightlane
