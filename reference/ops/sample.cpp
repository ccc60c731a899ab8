#include <numeric>

#include "reference/draw.h"
#include "reference/math/draw_rule.h"
#include "reference/math/sampling_bounds.h"

namespace tightlane {
namespace {

constexpr double kSumSlack = 1e-3;
constexpr double kTopPSlack = 1e-4;
constexpr double kMinPSlack = 1e-6;

constexpr const char* kDefinition =
    R"(Of a set S of tokens, top-k keeps those with fewer than `top_k` larger probabilities in S.
Top-p keeps those for which the larger ones sum to less than `top_p` of S's mass. Min-p keeps those
of at least `min_p` times the row's maximum. A filter is off if it is absent, or at -1, 1 and 0 in
turn. They start from the tokens above 0, and combine as `filter_order` says. Equal probabilities
stay or go together, and the largest always stays.

`filtered_probs` is the row renormalised on the kept tokens, and exactly 0 elsewhere. `out` is the
lowest kept token at which its running sum passes the row's uniform, to within 1e-4. Under `rng` =
`internal` it is an independent draw from that distribution, and `rng_state` is a seed and an
offset.

A token is borderline if moving `top_p` by 1e-4, or `min_p` by a relative 1e-6, decides it. A row
with one owes only a token that is kept or borderline. A row with a NaN, an infinity, a negative
entry or a sum further than 1e-3 from 1 owes only a token in [0, V).

A request owns its row of every tensor but `rng_state`.

Invalid: no token. Preconditions: `top_k` is -1 or at least 1; `top_p` lies in (0, 1], `min_p` in
[0, 1] and a uniform in [0, 1).)";

Schema schema() {
  return {
      .name = "sample",
      .summary = "Draws a token from each row after top-k, top-p and min-p filtering.",
      .definition = kDefinition,
      .axes = {{"B", "request", AxisRole::kRequest}, {"V", "token"}},
      .parameters = {in("probs", kF32, {"B", "V"}), in("top_k", kI32, {"B"}).optional(),
                     in("top_p", kF32, {"B"}).optional(), in("min_p", kF32, {"B"}).optional(),
                     in("uniforms", kF32, {"B"}).optional(),
                     in("rng_state", kI64, {"2"}).optional(), out("out", kI32, {"B"}),
                     out("filtered_probs", kF32, {"B", "V"}).optional()},
      .conventions = {
          {"filter_order",
           {"joint", "top_k_first", "min_p_first"},
           "Each filter sees the whole row; or each sees what the last one kept, in the order "
           "top-k, top-p, min-p; or in the order min-p, top-k, top-p."},
          {"filter_ties",
           {"keep_all", "any"},
           "Equal probabilities stay together, or top-k and top-p may cut between them. Such a row "
           "then owes only a kept token."},
          rng_convention()}};
}

std::string rejection(const BoundCall& call) {
  return call.size("V") < 1 ? "probs has no token" : "";
}

std::string precondition(const BoundCall& call) {
  const bool internal = call.convention("rng") == "internal";
  if (call->has("uniforms") == internal) return "uniforms disagrees with rng";
  if (call->has("rng_state") && !internal) return "rng_state disagrees with rng";
  const auto all_hold = [&](std::string_view name, const auto& holds) {
    return !call->has(name) || std::ranges::all_of(reals_of(call->tensor(name)), holds);
  };
  if (!all_hold("top_k", [](double k) { return k == -1 || k >= 1; })) {
    return "a top_k is 0 or below -1";
  }
  if (!all_hold("top_p", [](double p) { return p > 0 && p <= 1; }))
    return "a top_p is outside (0, 1]";
  if (!all_hold("min_p", [](double p) { return kMinPs.holds(p); }))
    return "a min_p is outside [0, 1]";
  if (!all_hold("uniforms", [](double u) { return u >= 0 && u < 1; })) {
    return "a uniform is outside [0, 1)";
  }
  return {};
}

struct Filters {
  double top_k;  // Infinite if it is off.
  double top_p;
  double min_p;

  // So that they keep more (1) or less (-1). A filter that is off does not move.
  Filters loosened(double direction) const {
    return {top_k, top_p < 1 ? top_p + direction * kTopPSlack : 1,
            min_p * (1 - direction * kMinPSlack)};
  }
};

// The probabilities above 0, largest first. Every filter keeps a run from the start, so a set of
// tokens is a count.
class Ranking {
 public:
  explicit Ranking(const Row& probs) {
    std::ranges::copy_if(probs, std::back_inserter(sorted_), [](double p) { return p > 0; });
    std::ranges::sort(sorted_, std::greater());
    std::partial_sum(sorted_.begin(), sorted_.end(), std::back_inserter(mass_));
  }

  // With `cuts_ties`, as a sampler that sorts may.
  std::int64_t kept(const Filters& filters, std::string_view order, bool cuts_ties = false) const {
    const auto settled = [&](std::int64_t count) {
      count = std::max<std::int64_t>(count, 1);
      return cuts_ties ? count : at_least(sorted_[count - 1]);
    };
    const std::int64_t all = std::ssize(sorted_);
    const std::int64_t by_k = settled(std::min<double>(filters.top_k, all));
    const std::int64_t by_min_p = at_least(std::min(filters.min_p, 1.0) * sorted_.front());
    const std::int64_t seen_by_top_p = order == "joint"         ? all
                                       : order == "top_k_first" ? by_k
                                                                : std::min(by_k, by_min_p);
    if (filters.top_p >= 1) return std::min(by_k, by_min_p);
    const auto reaching = std::ranges::lower_bound(mass_, filters.top_p * mass(seen_by_top_p));
    return std::min({by_k, by_min_p, settled(reaching - mass_.begin() + 1)});
  }

  double mass(std::int64_t count) const { return mass_[count - 1]; }
  double least_kept(std::int64_t count) const { return sorted_[count - 1]; }
  double greatest_dropped(std::int64_t count) const {
    return count < std::ssize(sorted_) ? sorted_[count] : 0;
  }

 private:
  std::int64_t at_least(double probability) const {
    return std::ranges::upper_bound(sorted_, probability, std::greater()) - sorted_.begin();
  }

  std::vector<double> sorted_;
  std::vector<double> mass_;  // Through each rank.
};

struct Filtered {
  Probabilities probs;
  bool has_borderline;
};

Filtered filtered(const Request& request, const Row& probs, const Filters& filters) {
  const Ranking ranking(probs);
  const std::string_view order = request.convention("filter_order");
  const std::int64_t exact = ranking.kept(filters, order);
  const std::int64_t most = ranking.kept(filters.loosened(1), order);
  const std::int64_t fewest =
      ranking.kept(filters.loosened(-1), order, request.convention("filter_ties") == "any");
  const auto from = [&](std::int64_t count) {
    return (probs >= ranking.least_kept(count)).select(probs, 0);
  };
  const Row certain = (probs > ranking.greatest_dropped(fewest)).select(probs, 0);
  return {{.value = from(exact) / ranking.mass(exact),
           .low = certain / ranking.mass(most),
           .high = from(most) / ranking.mass(fewest)},
          fewest != most};
}

void reference(Request& request) {
  const Row probs = request["probs"].row();
  const double top_k = request.real_or("top_k", -1);
  const Filters filters{top_k < 0 ? kInfinity : top_k, request.real_or("top_p", 1),
                        request.real_or("min_p", 0)};
  std::optional<double> uniform;
  if (request.has("uniforms")) uniform = request["uniforms"].real();
  if (request.has("rng_state")) request["rng_state"].codes();  // Live, though no fate rests on it.
  const Part out = request["out"];
  std::optional<Part> shares;
  if (request.has("filtered_probs")) shares = request["filtered_probs"];

  if (!((probs >= 0).all() && std::abs(probs.sum() - 1) <= kSumSlack)) {
    out.expect_one_of(positions(0, probs.size()));
    if (shares) shares->leave_unspecified();
    return;
  }
  const auto [kept, has_borderline] = filtered(request, probs, filters);
  out.expect_one_of(drawn_indices(kept, has_borderline ? std::nullopt : uniform));
  if (!uniform && !has_borderline) out.expect_drawn(kept.value);
  if (!shares) return;
  const double relative = relative_sum_error(probs.size(), request.accumulator());
  Probabilities{kept.value, kept.low * (1 - relative), kept.high * (1 + relative)}.expect_in(
      *shares, request.accumulator());
}

// Weights of one row, in any scale.
Row draw_weights(Random& random, std::int64_t size, bool like_a_model) {
  const auto each = [&](const auto& next) { return Row(Row::NullaryExpr(size, next)); };
  // A few likely tokens over a long tail.
  if (like_a_model) return each([&] { return std::pow(1 - random.uniform(), -2.0); });
  const double spread = std::exp2(random.uniform(-3, 5));
  switch (random.below(6)) {
    case 0:  // Ties, and tokens that are impossible.
      return each([&] { return static_cast<double>(random.below(4)); });
    case 1:
      return each([&] { return std::exp2(-random.between(0, 6)); });
    case 2:
      return each([&] { return random.below(size) < 3 ? random.uniform(0.1, 1) : 0; });
    default:
      return each([&] { return std::exp(spread * random.bell()); });
  }
}

void draw_probs(Draw& draw, std::int64_t requests, std::int64_t size) {
  Random& random = draw.random();
  const bool like_a_model = draw.production() || draw.chance("long tail", 5);
  const double sum =
      draw.chance("inexact sum", 6) ? 1 + 0.9 * random.uniform(-kSumSlack, kSumSlack) : 1;
  Table probs(requests, size);
  for (auto row : probs.rowwise()) {
    row = draw_weights(random, size, like_a_model);
    if (row.sum() == 0) row[random.below(size)] = 1;
    row *= sum / row.sum();
  }
  store_reals(DType::kFloat32, draw.tensor("probs")->mutable_bytes().data(), probs.size(),
              probs.data());
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t size = draw.size("V", 1, 20000);
  draw_probs(draw, draw.requests(70), size);

  const bool usual = draw.production() || draw.chance("usual parameters", 6);
  draw.values("top_k", [&]() -> double {
    if (usual) return random.between(20, 64);
    return random.pick<std::int64_t>({-1, 1, random.between(1, 8), random.between(1, size),
                                      random.between(1, size), std::max<std::int64_t>(size - 1, 1),
                                      random.pick<std::int64_t>({size, size + 1, INT32_MAX})});
  });
  draw.values("top_p", [&] {
    if (usual) return random.uniform(0.8, 0.95);
    return random.pick({1.0, random.uniform(0.01, 1), random.uniform(0.5, 1),
                        random.uniform(0.5, 1), random.pick({kTopPs.least, 0.5, kLastUniform})});
  });
  draw.values("min_p", [&] {
    if (usual) return random.uniform(0, 0.1);
    return random.pick(
        {0.0, random.uniform(), std::exp2(random.uniform(-20, 0)), random.pick({1e-30, 0.5, 1.0})});
  });

  const bool internal = draw.convention("rng") == "internal";
  draw.set_included("uniforms", !internal);
  draw.set_included("rng_state", internal);
  const bool extreme = draw.chance("extreme uniforms", 4);
  draw.values("uniforms", [&] {
    return extreme ? random.pick({0.0, 0.5, kLastUniform}) : random.uniform(0, kLastUniform);
  });
  draw.values("rng_state", [&] { return random.below(std::int64_t{1} << random.between(0, 52)); });
}

}  // namespace

Op sample_op() {
  return {
      .schema = schema(),
      .rejection = rejection,
      .precondition = precondition,
      .reference = reference,
      .draw = draw,
      .production = {
          {"Llama-3, top-p", 128, {{"V", 128256}, {"top_p", 1}}},
          {"Qwen3, all filters", 128, {{"V", 151936}, {"top_k", 1}, {"top_p", 1}, {"min_p", 1}}},
          {"Mixtral, top-k and its probabilities",
           256,
           {{"V", 32000}, {"top_k", 1}, {"filtered_probs", 1}}}}};
}

}  // namespace tightlane
