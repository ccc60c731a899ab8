#include "reference/math/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "reference/math/lse.h"

namespace tightlane {

const char* const kSoftmaxRowDefinition = R"(

**Softmax row.** With scores s[j] and values v[j] at the visible positions, and a sink (-inf if
there is none):

    Z = exp(sink) + sum exp(s[j])      out = sum exp(s[j]) * v[j] / Z      lse = ln Z

A row that sees nothing is empty: its query is dead, `out` is 0, and `lse` is the sink, or else
`lse_empty`. Finite inputs give finite results while sum |q[d] * k[d]|, before and after scaling,
and the sink stay below 1e30, sum |v[j]| fits the accumulator, and `out` fits its dtype. Under
`neg_5e4` the best score must also be above -1e3.

A NaN in the query or a visible key makes the row of `out` NaN and its `lse` unspecified. A NaN in
element d of a visible value makes element d of `out` NaN and the other elements unspecified. An
infinity in any of these makes the row unspecified.

**Bound.** A kernel may round a dequantised key or value, each probability and each split's result
to its intermediate type. If it declares `products` `exact`, scores and sums stay in the
accumulator's. By default it may also do what Triton's `dot` and plain PyTorch do: scale and round
the query before the product, round the score before and after scaling it, and cut each float32
factor to TF32. Matrix cores multiply like with like, so under an FP8 query the probabilities may be
rounded to FP8. Under `products` = `fp8` an FP8 cache is enough for that, and the query may be too.)";

namespace {

constexpr double kScoreLimit = 1e30;
constexpr double kLeastScoreUnderNeg5e4 = -1e3;
constexpr double kFastTanhError = 0x1p-11;  // Relative, of the hardware's instruction.
constexpr std::int64_t kRowsAtOnce = 128;   // Keeps the scores of a long prefill in memory.

struct Special {
  std::int64_t row;
  std::int64_t column;
  bool is_nan;
};

// Replaces what is not finite with 0, so that it reaches no other row of a product.
std::vector<Special> take_specials(Operand& operand) {
  std::vector<Special> found;
  if (std::isfinite(operand.value.sum())) return found;
  for (std::int64_t row = 0; row < operand.value.rows(); ++row) {
    for (std::int64_t column = 0; column < operand.value.cols(); ++column) {
      double& element = operand.value(row, column);
      if (std::isfinite(element)) continue;
      found.push_back({row, column, std::isnan(element)});
      element = 0;
      if (operand.error.size() > 0) operand.error(row, column) = 0;
    }
  }
  return found;
}

// Whether any is an infinity, or is masked from the row.
bool leaves_unspecified(const std::vector<Special>& specials, const QueryRow& row) {
  return std::ranges::any_of(specials, [&](const Special& special) {
    return !special.is_nan || special.row < row.begin || special.row >= row.end;
  });
}

Part head_of(Request& request, std::string_view name, const QueryRow& row) {
  const bool is_packed = request.bound().schema().axis_with(AxisRole::kToken) != nullptr;
  return is_packed ? request[name][row.token][row.head] : request[name][row.head];
}

// How far each factor of the two matrix products may be rounded.
struct Factors {
  Rounding query;
  Rounding score;
  Rounding weight;
  double cached = 0;  // Relative, of a key or a value.
};

Factors factors_of(const Request& request) {
  constexpr Rounding kExact{0, 0, kInfinity};
  if (request.products() == Products::kExact) return {kExact, kExact, request.intermediate()};
  const BoundCall& bound = request.bound();
  Factors factors{request.factor(), request.intermediate(), request.factor(),
                  bound.act() == DType::kFloat32 ? kTf32.relative : 0};
  const Format& e4m3 = format_of(DType::kE4m3fn);
  const Rounding fp8{half_spacing(e4m3, 1), half_spacing(e4m3, 0), e4m3.largest};
  const auto holds_fp8 = [&](std::string_view name) {
    return request.has(name) && is_fp8(bound->tensor(name).dtype());
  };
  const bool meets_fp8 =
      request.products() == Products::kFp8 && (holds_fp8("k_cache") || holds_fp8("kv_cache"));
  if (meets_fp8 || holds_fp8("q")) factors.weight = coarser(factors.weight, fp8);
  if (meets_fp8 && !holds_fp8("q")) factors.query = coarser(factors.query, fp8);
  return factors;
}

class Attention {
 public:
  Attention(Request& request, KeysAndValues context, const Scoring& scoring)
      : request_(request),
        context_(std::move(context)),
        scoring_(scoring),
        factors_(factors_of(request)),
        special_keys_(take_specials(context_.keys)),
        special_values_(take_specials(context_.values)),
        key_magnitudes_(context_.keys.value.abs()) {
    if (factors_.cached == 0) return;
    Operand& values = context_.values;
    if (values.error.size() == 0) values.error.setZero(values.value.rows(), values.value.cols());
    values.error += factors_.cached * values.value.abs();
  }

  void expect(std::span<const QueryRow> rows) {
    Operand queries{Table::Zero(std::ssize(rows), context_.keys.value.cols())};
    Column sinks(rows.size());
    for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
      const QueryRow& row = rows[index];
      if (!row.is_empty()) queries.value.row(index) = head_of(request_, "q", row).row();
      sinks[index] = row.sink;
    }
    const Table stored_queries = queries.value;
    take_specials(queries);
    const Table magnitudes = queries.value.abs().matrix() * key_magnitudes_.matrix().transpose();
    const Operand scores = masked_scores(queries.value, magnitudes, rows);
    SoftmaxRows result = softmax_rows(request_, scores, sinks, context_.values, factors_.weight);

    for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
      const QueryRow& row = rows[index];
      const auto query = stored_queries.row(index);
      if (overflows(query) || leaves_unspecified(special_keys_, row) ||
          leaves_unspecified(special_values_, row) ||
          is_past_limits(row, magnitudes.row(index), scores.value.row(index))) {
        result.out_error.row(index) = result.lse_error[index] = kInfinity;
      } else if (query.isNaN().any() || !special_keys_.empty()) {
        result.out.row(index) = kNaN;
        result.lse_error[index] = kInfinity;
      } else if (!special_values_.empty()) {
        result.out_error.row(index) = kInfinity;
        for (const Special& special : special_values_) result.out(index, special.column) = kNaN;
      }
      expect_row(row, result, index);
    }
  }

 private:
  // At most. A kernel may fold the keys' scale and a change of base into it.
  double query_scale() const {
    return std::max(1.0, scoring_.scale * std::max(1.0, scoring_.key_scale) * std::numbers::log2e);
  }

  bool overflows(const TableView& query) const {
    return (query_scale() * query.abs() >= factors_.query.largest).any();
  }

  Operand masked_scores(const Table& queries, const Table& magnitudes,
                        std::span<const QueryRow> rows) const {
    const Rounding& fine = request_.accumulator();
    const Operand& keys = context_.keys;
    const auto width = static_cast<double>(queries.cols());
    Operand scores;
    scores.value = scoring_.scale * (queries.matrix() * keys.value.matrix().transpose());
    // Besides the sum: the scales, a change of base, and a split's own log-sum-exp.
    const double relative = fine.after(width + 16) + factors_.query.after(1) + factors_.cached;
    scores.error = scoring_.scale * relative * magnitudes +
                   factors_.score.after(2) * scores.value.abs() +
                   factors_.score.underflow * (1 + scoring_.scale);
    if (keys.error.size() > 0) {
      scores.error.matrix() +=
          scoring_.scale * (queries.abs().matrix() * keys.error.matrix().transpose());
    }
    // Either factor of a product may be flushed to zero, and so may the product.
    const double flush = fine.underflow * std::max(scoring_.scale, 1.0);
    scores.error.colwise() += flush * (queries.abs().rowwise().sum() + width);
    const double query_flush =
        factors_.query.underflow * std::max({scoring_.scale, 1 / scoring_.key_scale, 1.0});
    scores.error.rowwise() += (flush + query_flush) * key_magnitudes_.rowwise().sum().transpose();
    if (const double cap = scoring_.cap; cap > 0) {
      scores.value = cap * (scores.value / cap).tanh();
      const double tanh_error = std::min(request_.intermediate().relative, kFastTanhError);
      // A tanh that is built from exp has an absolute error instead.
      scores.error =
          scores.error.min(2 * cap) + tanh_error * scores.value.abs() + fine.after(8) * cap;
    }
    for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
      const QueryRow& row = rows[index];
      auto line = scores.value.row(index);
      line.head(row.is_empty() ? line.size() : row.begin) = -kInfinity;
      line.tail(row.is_empty() ? 0 : line.size() - row.end) = -kInfinity;
    }
    return scores;
  }

  bool is_past_limits(const QueryRow& row, const TableView& magnitudes,
                      const TableView& scores) const {
    if (row.sink > -kInfinity && std::abs(row.sink) >= kScoreLimit) return true;
    if (row.is_empty()) return false;
    const double scale = std::max({scoring_.scale, 1 / scoring_.key_scale, 1.0});
    return scale * magnitudes.maxCoeff() >= kScoreLimit ||
           (request_.convention("lse_empty") == "neg_5e4" &&
            scores.maxCoeff() < kLeastScoreUnderNeg5e4);
  }

  void expect_row(const QueryRow& row, const SoftmaxRows& result, std::int64_t index) {
    const Part out = head_of(request_, "out", row);
    const auto value = result.out.row(index);
    const double largest = format_of(out.dtype()).largest;
    out.expect(value, (value.abs() > largest).select(kInfinity, result.out_error.row(index)));
    if (!request_.has("lse")) return;
    expect_lse(request_, lse_of(request_, row.token, row.head), result.lse[index],
               result.lse_error[index]);
  }

  Request& request_;
  KeysAndValues context_;
  Scoring scoring_;
  Factors factors_;
  std::vector<Special> special_keys_;
  std::vector<Special> special_values_;
  Table key_magnitudes_;
};

}  // namespace

Operand dequantised(const Request& request, const TableView& stored, double scale) {
  if (scale == 1) return {stored};
  const BoundCall& bound = request.bound();
  const Format& format = format_of(bound.contract().precision.intermediate.value_or(bound.act()));
  // The rounding itself, and not its worst case, which would hide most faults of a long product.
  const auto rounding = [&](double value) {
    const double error = std::abs(round_to(format, value) - value);
    return error < kInfinity ? error : half_spacing(format, value);
  };
  Operand operand{stored * scale};
  operand.error = operand.value.unaryExpr(rounding);
  if ((operand.error == 0).all()) operand.error = {};
  return operand;
}

KeysAndValues latent_context(Operand keys, std::int64_t value_width) {
  Operand values{keys.value.leftCols(value_width)};
  if (keys.error.size() > 0) values.error = keys.error.leftCols(value_width);
  return {std::move(keys), std::move(values)};
}

void expect_attention(Request& request, KeysAndValues context, std::span<const QueryRow> rows,
                      const Scoring& scoring) {
  Attention attention(request, std::move(context), scoring);
  for (std::int64_t first = 0; first < std::ssize(rows); first += kRowsAtOnce) {
    attention.expect(rows.subspan(first, std::min(kRowsAtOnce, std::ssize(rows) - first)));
  }
}

std::string broken_attention_scales(const BoundCall& bound,
                                    std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!bound->has(name)) continue;
    if (const double scale = bound->real(name); !(scale > 0 && scale < kInfinity)) {
      return fmt::format("{} is {}, not finite and above 0", name, scale);
    }
  }
  return {};
}

}  // namespace tightlane
