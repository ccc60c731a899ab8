#include <fmt/core.h>

#include <tuple>

#include "reference/draw.h"
#include "reference/edits.h"
#include "reference/request.h"
#include "reference/scalars.h"

namespace tightlane {
namespace {

constexpr double kKeySlack = 0x1p-20;
constexpr double kKeyUnderflow = 1e-37;
constexpr double kLeastSum = 1e-30;
constexpr std::int64_t kNoExpert = -1;

constexpr const char* kDefinition =
    R"(An expert's score p is the softmax of the token's `logits` (the default), or the sigmoid of
its own. A score that would be NaN is 0: under softmax the whole row, if it holds a NaN or +inf or
is all -inf. `topk_ids` lists the K experts with the largest p + `correction_bias`, largest first,
and the lower index first on a tie. `topk_weights` holds their p without the bias. With
`renormalize` it is divided by its sum if that is above 0, and is unspecified if the sum is also
below 1e-30.

Two experts may swap if their keys differ by less than 2^-20 * (p + |bias|) + 1e-37 plus the effect
of rounding the exponential's argument, unless logit and bias are both equal. Weights are judged at
the kernel's own ids.

A token owns its rows. Tokens from `num_token_non_padded` on are padding, and their logits are dead.

Invalid: K outside [1, E]; `num_token_non_padded` outside [0, T]; an unknown `scoring_func`.
Precondition: the bias is finite.)";

Schema schema() {
  return {
      .name = "moe_topk",
      .summary = "Routes each token to the K of its E experts that score highest.",
      .definition = kDefinition,
      .axes = {{"T", "token", AxisRole::kRequest}, {"E", "expert"}, {"K", "rank"}},
      .parameters =
          {in("logits", kAct, {"T", "E"}), in("correction_bias", kF32, {"E"}).optional(),
           one_of("scoring_func", {"softmax", "sigmoid"}).optional(),
           scalar("renormalize", Kind::kFlag).optional(),
           scalar("num_token_non_padded", Kind::kInteger).optional().as(Role::kCount, {"T"}),
           out("topk_weights", kF32, {"T", "K"}), out("topk_ids", kI32, {"T", "K"})},
      .conventions = {
          {"pad_slot",
           {"minus_one", "null_block", "none"},
           "A padded token's ids are -1; are 0, which stays an ordinary expert; or no token is "
           "padded."},
          {"pad_output", {"zero", "unspecified"}, "A padded token's weights are 0, or anything."},
          {"nan_row",
           {"zero", "in_range"},
           "A score that would be NaN is 0, or its token owes only ids in [0, E)."},
          {"topk_ties",
           {"lowest_index", "any"},
           "The lower index wins a tie and ids are in order, or neither is promised."}}};
}

std::int64_t live_tokens(const BoundCall& call) {
  return scalar_or(call.call(), "num_token_non_padded", call.size("T"));
}

std::string rejection(const BoundCall& call) {
  if (call.size("K") < 1 || call.size("K") > call.size("E")) {
    return fmt::format("topk_ids has {} columns, not 1 to {}", call.size("K"), call.size("E"));
  }
  if (live_tokens(call) >= 0 && live_tokens(call) <= call.size("T")) return {};
  return fmt::format("num_token_non_padded is {}, outside [0, T]", live_tokens(call));
}

std::string precondition(const BoundCall& call) {
  if (call.convention("pad_slot") == "none" && live_tokens(call) < call.size("T")) {
    return "a token is padded, but pad_slot is none";
  }
  const Tensor* bias = call->find_tensor("correction_bias");
  return bias == nullptr || reals_of(*bias).allFinite() ? "" : "correction_bias is not finite";
}

struct Expert {
  double logit;
  double bias;
  double score = 0;
  double exponent = 0;  // The size of the exponential's argument, as far as it moves the score.
  bool is_nan = false;  // Its score would be.

  double key() const { return score + bias; }
  bool is_positive() const {
    return !is_nan && logit > -kInfinity;
  }  // Even below a double's range.
};

using Experts = std::vector<Expert>;

Experts scored_experts(Request& request) {
  const Row z = request["logits"].row();
  const Row bias =
      request.has("correction_bias") ? request["correction_bias"].row() : Row::Zero(z.size());
  const bool softmax =
      scalar_or<std::string>(request.call(), "scoring_func", "softmax") == "softmax";
  const Row exponents = softmax ? Row(z - z.maxCoeff()) : z;
  const Row weights = exponents.unaryExpr([](double x) { return std::exp(x); });
  const double sum = weights.sum();
  Experts experts;
  for (Eigen::Index index = 0; index < z.size(); ++index) {
    const double score = softmax ? weights[index] / sum : 1 / (1 + 1 / weights[index]);
    Expert& expert = experts.emplace_back(z[index], bias[index]);
    expert.is_nan = std::isnan(score);
    if (score > 0) {
      expert.score = score;
      expert.exponent = std::max(-exponents[index], 0.0);
    }
  }
  return experts;
}

// For each expert, the last one before it with the same logit and bias. NaN equals NaN here.
Selection earlier_twins(const Experts& experts) {
  const auto identity = [&](std::int64_t index) {
    const Expert& expert = experts[index];
    const bool is_nan = std::isnan(expert.logit);
    return std::tuple(is_nan, is_nan ? 0 : expert.logit, expert.bias);
  };
  Selection order = positions(0, std::ssize(experts));
  std::ranges::stable_sort(order, {}, identity);
  Selection twins(order.size(), kNoExpert);
  for (std::size_t at = 1; at < order.size(); ++at) {
    if (identity(order[at]) == identity(order[at - 1])) twins[order[at]] = order[at - 1];
  }
  return twins;
}

// The columns of `topk_ids` from the best expert down.
Selection columns_by_rank(Request& request, const Experts& experts) {
  Selection columns = positions(0, request.size("K"));
  const std::optional<Row> ids = request["topk_ids"].observed();
  if (!ids || request.convention("topk_ties") != "any") return columns;
  std::ranges::stable_sort(columns, std::greater(), [&](std::int64_t column) {
    const auto id = static_cast<std::int64_t>((*ids)[column]);
    return id >= 0 && id < std::ssize(experts) ? experts[id].key() : -kInfinity;
  });
  return columns;
}

// Judges each id given the kernel's better ones. Returns the expert of each column.
Experts expect_ids(Request& request, const Experts& experts) {
  const double rounding = request.accumulator().after(4);
  const auto slack = [&](const Expert& expert) {
    return kKeySlack * (expert.score + std::abs(expert.bias)) + kKeyUnderflow +
           rounding * expert.exponent * expert.score;
  };
  const Selection twins = request.convention("topk_ties") == "any"
                              ? Selection(experts.size(), kNoExpert)
                              : earlier_twins(experts);
  Selection left = positions(0, std::ssize(experts));
  std::ranges::stable_sort(left, std::greater(),
                           [&](std::int64_t id) { return experts[id].key(); });
  std::vector<bool> taken(experts.size());
  Experts chosen(request.size("K"));
  const Part ids = request["topk_ids"];
  for (const std::int64_t column : columns_by_rank(request, experts)) {
    const Expert& best = experts[left.front()];
    std::vector<Code> allowed;
    for (const std::int64_t id : left) {
      const bool is_near =
          best.key() - experts[id].key() < std::max(slack(best), slack(experts[id]));
      if (is_near && (twins[id] == kNoExpert || taken[twins[id]])) allowed.push_back(id);
    }
    const std::int64_t id = allowed[ids[column].expect_one_of(allowed)];
    taken[id] = true;
    std::erase(left, id);
    chosen[column] = experts[id];
  }
  return chosen;
}

void expect_weights(Request& request, const Experts& chosen) {
  const Rounding& rounding = request.accumulator();
  const double summing = rounding.after(static_cast<double>(request.size("E")) + 16);
  Row value(chosen.size());
  Row error(chosen.size());
  for (Eigen::Index column = 0; column < value.size(); ++column) {
    const Expert& expert = chosen[column];
    value[column] = expert.score;
    error[column] = (summing + rounding.after(4) * expert.exponent) * expert.score +
                    (expert.is_positive() ? rounding.underflow : 0);
  }
  const Part weights = request["topk_weights"];
  if (scalar_or(request.call(), "renormalize", false) &&
      std::ranges::any_of(chosen, &Expert::is_positive)) {
    const double sum = value.sum();
    const double sum_error =
        error.sum() + rounding.after(static_cast<double>(value.size()) + 4) * sum;
    if (sum < kLeastSum || sum_error >= sum) return weights.leave_unspecified();
    value /= sum;
    error = (error + value * sum_error) / (sum - sum_error);
  }
  weights.expect(value, error);
}

void reference(Request& request) {
  const Part ids = request["topk_ids"];
  const Part weights = request["topk_weights"];
  if (request.padded()) {
    ids.expect_code(pad_sentinel(request.convention("pad_slot")));
    if (request.convention("pad_output") == "zero") return weights.expect_zero();
    return weights.leave_unspecified();
  }
  const Experts experts = scored_experts(request);
  if (request.convention("nan_row") == "in_range" &&
      std::ranges::any_of(experts, &Expert::is_nan)) {
    const Selection any = positions(0, std::ssize(experts));
    for (std::int64_t column = 0; column < ids.size(); ++column) ids[column].expect_one_of(any);
    return weights.leave_unspecified();
  }
  expect_weights(request, expect_ids(request, experts));
}

void draw_logits(Draw& draw) {
  Random& random = draw.random();
  if (draw.chance("shifted logits", 5)) {
    // Sigmoids that are tiny or saturated, and a softmax that must subtract its maximum.
    const double shift = random.pick({-18.0, random.uniform(-120, 120)});
    draw.values("logits", [&] { return shift + 2 * random.bell(); });
  } else {
    draw.data("logits", 2, draw.chance("any magnitude", 8) ? kAllFills : kModerateFills);
  }
  if (!draw.chance("masked experts", 6)) return;
  Tensor& logits = *draw.tensor("logits");
  const std::int64_t masked_share = random.between(1, 4);
  for (std::int64_t element = 0; element < logits.size(); ++element) {
    if (random.below(4) < masked_share) logits.set_real(element, -kInfinity);
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t experts = draw.size("E", 1, 1100);
  const std::int64_t tokens = draw.requests(300);
  // Ranks add little work, so they are not held to the sizes' budget.
  const std::int64_t top_k =
      std::min<std::int64_t>(experts, draw.chance("many ranks", 8) ? 80 : 10);
  const Pin* pinned = draw.pin("K");
  draw.constant("K", pinned != nullptr ? pinned->number
                                       : random.pick({top_k, random.between(1, top_k),
                                                      random.between(1, top_k)}));
  draw_logits(draw);
  if (draw.chance("shifted bias", 4)) {
    const double shift = random.pick({-2.0, 12.0, random.uniform(-16, 16)});
    draw.values("correction_bias", [&] { return shift + 0.1 * random.bell(); });
  } else {
    draw.data("correction_bias", 0.125, kModerateFills);
  }
  if (draw.include("renormalize")) draw.set("renormalize", !draw.chance("raw weights", 4));
  if (draw.include("num_token_non_padded", 4)) {
    const bool pads = draw.convention("pad_slot") != "none" && draw.chance("padded tokens");
    draw.set("num_token_non_padded", pads ? random.between(0, tokens) : tokens);
  }
}

}  // namespace

Op moe_topk_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .handles_padding = true,
          .draw = draw,
          .production = {{"Mixtral", 8192, {{"E", 8}, {"K", 2}, {"renormalize", 1}}},
                         {"Qwen3-235B", 8192, {{"E", 128}, {"K", 8}, {"renormalize", 1}}},
                         {"Kimi-K2",
                          8192,
                          {{"E", 384},
                           {"K", 8},
                           {"scoring_func", "sigmoid"},
                           {"correction_bias", 1},
                           {"renormalize", 1}}}}};
}

}  // namespace tightlane
