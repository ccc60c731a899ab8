#include "reference/math/lse.h"
#include "reference/math/softmax_rows.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(For each token and head, a part is empty if its lse l[n] is -inf or matches `lse_empty`. Over
the other parts, with m the largest l[n] and b the `lse_base`:

    w[n] = b^(l[n] - m)      out = sum w[n] * part_out[n] / sum w[n]      lse = m + log_b sum w[n]

If every part is empty, `out` is 0 and `lse` is -inf or `lse_empty`. If one is not, `out` is that
part. A NaN in element d of a part that is not empty makes element d of `out` NaN, and an infinity
makes it unspecified, as does a sum of |part_out[n]| that overflows the accumulator. An l[n] that is
NaN, or +inf where that is not the marker, makes the row unspecified.

**Ownership.** A row depends only on its own N parts. `part_out` of an empty part is dead, so it
must be skipped: a weight of 0 does not remove a NaN.

**Invalid input.** There is no part.)";

Schema schema() {
  return {
      .name = "merge_states",
      .summary = "Combines attention results over disjoint keys into the result over all.",
      .definition = kDefinition,
      .axes = {{"N", "part"}, {"T", "token", AxisRole::kRequest}, {"H", "head"}, {"D", "channel"}},
      .parameters = {in("part_out", kAct, {"N", "T", "H", "D"}),
                     in("part_lse", kF32, {"N", "T", "H"}), out("out", kAct, {"T", "H", "D"}),
                     out("lse", kF32, {"T", "H"}).optional()},
      .conventions = {lse_base_convention(), lse_by_head_convention({"part_lse", "lse"}),
                      lse_empty_convention({"neg_inf", "pos_inf", "neg_1e30", "neg_5e4"})}};
}

std::string rejection(const BoundCall& call) {
  return call.size("N") < 1 ? "part_out has no part" : "";
}

void expect_no_terms(Request& token, std::int64_t head) {
  token["out"][head].expect_zero();
  if (!token.has("lse")) return;
  const Part cell = lse_of(token, 0, head);
  const std::string_view marker = token.convention("lse_empty");
  // That marker's interval includes -inf.
  if (marker == "neg_5e4" || marker == "neg_inf") return expect_lse(token, cell, -kInfinity, 0);
  cell.expect_one_of({encode(cell.dtype(), -kInfinity), encode(cell.dtype(), empty_lse(marker))});
}

// The parts are the terms of a softmax row, with their lse as scores.
void merge_head(Request& token, std::int64_t head) {
  const std::string_view marker = token.convention("lse_empty");
  const Part part_lse = token["part_lse"];
  const Part part_out = token["part_out"];
  const std::int64_t parts = token.size("N");
  Row logs(parts);
  Table stored(parts, token.size("D"));
  std::int64_t live = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    logs[live] = part_lse[part][head].real();
    if (!is_empty_lse(marker, logs[live])) stored.row(live++) = part_out[part][head].row();
  }
  if (live == 0) return expect_no_terms(token, head);
  const Part out = token["out"][head];
  if (!logs.head(live).allFinite()) {
    out.leave_unspecified();
    if (token.has("lse")) lse_of(token, 0, head).leave_unspecified();
    return;
  }

  const Rounding& rounding = token.accumulator();
  const auto values = stored.topRows(live);
  const bool is_finite = std::isfinite(values.sum());
  Operand scores{logs.head(live) * lse_unit(token.convention("lse_base"))};
  scores.error = rounding.after(2) * scores.value.abs();  // A change of base.
  SoftmaxRows row = softmax_rows(token, scores, Column::Constant(1, -kInfinity),
                                 {is_finite ? Table(values) : values.isFinite().select(values, 0)},
                                 token.intermediate());
  if (live == 1) row.out_error = rounding.underflow;
  if (!is_finite) {
    row.out_error = values.isInf().colwise().any().select(kInfinity, row.out_error);
    row.out = values.isNaN().colwise().any().select(kNaN, row.out);
  }
  out.expect(row.out, row.out_error);
  if (token.has("lse")) expect_lse(token, lse_of(token, 0, head), row.lse[0], row.lse_error[0]);
}

void reference(Request& token) {
  for (std::int64_t head = 0; head < token.size("H"); ++head) merge_head(token, head);
}

void draw(Draw& draw) {
  // Either may be large beside the other.
  if (draw.chance("many parts", 3)) {
    draw.size("N", 1, 130);
    draw.size("D", 1, 520);
  } else {
    draw.size("D", 1, 520);
    draw.size("N", 1, 9);
  }
  draw.size("H", 1, 17);
  draw.requests(130);
  draw.data("part_out");

  Random& random = draw.random();
  const bool is_model = draw.production();
  // Far from 0, an exponential overflows or vanishes unless the maximum is subtracted.
  const double centre = is_model ? 6 : random.pick({0.0, 6.0, random.uniform(-200, 200)});
  const double spread = is_model ? 1 : random.pick({0.0, 0.5, 1.0, 2.0, 8.0, 60.0});
  const double empty_share = is_model ? 0.05 : random.pick({0.0, 0.0, 0.1, 0.5, 0.9});
  const std::string_view marker = draw.convention("lse_empty");
  draw.values("part_lse", [&] {
    if (random.uniform() >= empty_share) return centre + spread * random.bell();
    return random.one_in(4) ? -kInfinity : empty_lse(marker);
  });
  // `fill` keeps its values finite, so the infinities come back from the largest numbers.
  Tensor& logs = *draw.tensor("part_lse");
  for (std::int64_t element = 0; element < logs.size(); ++element) {
    const double value = logs.real(element);
    if (std::abs(value) == format_of(logs.dtype()).largest) logs.set_real(element, value * 2);
  }
}

Production model(std::string name, std::int64_t tokens, std::int64_t parts, std::int64_t heads,
                 std::int64_t width) {
  return {std::move(name), tokens, {{"N", parts}, {"H", heads}, {"D", width}, {"lse", 1}}};
}

}  // namespace

Op merge_states_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {model("Llama 3, prefix and suffix", 8192, 2, 32, 128),
                         model("DeepSeek V3, 8 context ranks", 128, 8, 128, 512),
                         model("Llama 3, 64 splits", 64, 64, 32, 128)}};
}

}  // namespace tightlane
