// The part of a script that says what is wrong.
#include <fmt/format.h>

#include "cli/standalone/claims.h"
#include "cli/standalone/lines.h"
#include "cli/standalone/literals.h"
#include "suites/image.h"
#include "suites/wording.h"

namespace tightlane::standalone {
namespace {

bool allows(const Claim& claim, DType dtype, Code code) {
  if (!claim.codes.empty()) return std::ranges::count(claim.codes, code) > 0;
  const double value = decode(dtype, code);
  return std::isnan(value) ? claim.may_be_nan : value >= claim.least && value <= claim.most;
}

// "got == 3 or 5 <= got <= 9"
std::string among(const std::string& got, std::vector<Code> codes, bool as_bits) {
  const auto show = [&](Code code) {
    return as_bits ? fmt::format("{:#x}", static_cast<std::uint64_t>(code)) : std::to_string(code);
  };
  std::ranges::sort(codes);
  Lines tests;
  for (auto first = codes.begin(); first != codes.end();) {
    auto last = first;
    while (last + 1 != codes.end() && last[1] - 1 <= *last) ++last;
    tests.push_back(*first == *last
                        ? fmt::format("{} == {}", got, show(*first))
                        : fmt::format("{} <= {} <= {}", show(*first), got, show(*last)));
    first = last + 1;
  }
  if (tests.size() == 1) return tests[0];
  return fmt::format("({})", fmt::join(tests, " or "));
}

class Assertions {
 public:
  explicit Assertions(const Subject& subject)
      : subject_(subject),
        mismatch_(subject.failure.mismatch),
        step_(subject.steps()[mismatch_.step]),
        got_(subject.local("got")) {}

  Lines write() {
    if (mismatch_.symptom == Symptom::kStray) {
      mismatch_.element >= 0 ? unchanged_element() : unchanged_byte();
    } else if (mismatch_.symptom == Symptom::kDiffers) {
      same_in_both_steps();
    } else if (mismatch_.symptom == Symptom::kOutOfBounds) {
      lines_.push_back(fmt::format("for guard in {}:", subject_.local("guards")));
      lines_.push_back(fmt::format("    assert (guard == 0x{:02X}).all(), {}", step_.sentinel,
                                   text_literal(mismatch_.stray_access)));
    } else if (subject_.is_valid(mismatch_.step)) {
      const Claims claims = claims_of(subject_.kernel, subject_.failure);
      for (const Claim& claim : claims.elements) meets(claim, "not ");
      if (mismatch_.symptom == Symptom::kBrokenRule && claims.broken_row)
        differs_from_broken(*claims.broken_row);
      if (claims.excess) is_not_too_frequent(*claims.excess);
    }
    return lines_;
  }

 private:
  const Tensor& tensor(int argument) const { return *step_.call.arguments[argument].tensor(); }

  std::string variable(int argument) const {
    return subject_.variable(mismatch_.step, step_.call.arguments[argument].name);
  }

  std::string element(int step, const std::string& name, std::int64_t index) const {
    return fmt::format("{}[{}]", subject_.variable(step, name),
                       index_literal(subject_.steps()[step].call.tensor(name), index));
  }

  Observation observation() const {
    return {step_, subject_.failure.outcome.steps[mismatch_.step].image};
  }

  std::string in_words(const Claim& claim, DType dtype) const {
    if (claim.codes.size() == 1) return show_element(claim.codes[0], dtype);
    if (!claim.codes.empty()) return "an allowed choice";
    const std::string least = show_number(claim.least, dtype);
    return claim.least < claim.most
               ? fmt::format("between {} and {}", least, show_number(claim.most, dtype))
               : least;
  }

  void meets(Claim claim, const std::string& link) {
    const DType dtype = tensor(claim.argument).dtype();
    const std::string place =
        element(mismatch_.step, step_.call.arguments[claim.argument].name, claim.element);
    std::string due = in_words(claim, dtype);
    bool as_bits = is_held_as_bits(dtype, subject_.adapter.is_torch);
    if (as_bits && claim.codes.empty()) {
      std::vector<Code> codes;
      for (Code code = 0; code < Code{1} << (8 * format_of(dtype).bytes); ++code) {
        if (allows(claim, dtype, code)) codes.push_back(code);
      }
      claim.codes = std::move(codes);
    } else if (!claim.codes.empty() && (is_float(dtype) || dtype == DType::kBool)) {
      // A value says which bits are due, unless it is zero or NaN.
      claim.least = claim.most = decode(dtype, claim.codes[0]);
      as_bits |= claim.codes.size() > 1 || dtype == DType::kBool || !(std::abs(claim.least) > 0);
      if (!as_bits) claim.codes.clear();
    }
    std::string test = claim.codes.empty() ? within(claim) : among(got_, claim.codes, as_bits);
    if (as_bits && claim.codes.size() == 1)
      due = fmt::format("{:#x} ({})", static_cast<std::uint64_t>(claim.codes[0]), due);
    lines_.push_back(as_bits
                         ? fmt::format("{} = {}({})", got_, subject_.helpers.use("bits_of"), place)
                         : fmt::format("{} = {}.item()", got_, place));
    lines_.push_back(fmt::format("assert {}, f\"{} {} {{{}{}}}, {}{}\"", test, place,
                                 as_bits ? "has the bits" : "is", got_, as_bits ? ":#x" : "", link,
                                 due));
  }

  std::string within(const Claim& claim) const {
    std::string is_nan = fmt::format("isnan({})", got_);
    if (std::isnan(claim.least)) return is_nan;
    const std::string test = claim.least == claim.most
                                 ? fmt::format("{} == {}", got_, real_literal(claim.least))
                                 : fmt::format("{} <= {} <= {}", real_literal(claim.least), got_,
                                               real_literal(claim.most));
    return claim.may_be_nan ? test + " or " + is_nan : test;
  }

  void unchanged_element() {
    const Step given = subject_.given(mismatch_.step);
    const Tensor& changed = *given.call.arguments[mismatch_.argument].tensor();
    meets(
        {mismatch_.argument, mismatch_.element, {initial_code(given, changed, mismatch_.element)}},
        "but must stay ");
  }

  void unchanged_byte() {
    const auto damage = observation().damage();
    if (!damage) return;
    const Tensor& nearest = storage_of(step_.call, tensor(damage->argument));
    std::int64_t offset = damage->offset;
    const Shape strides =
        subject_.strides(mismatch_.step, step_.call.arguments[damage->argument].name);
    if (strides != nearest.strides() && offset > 0) {
      const int axis = nearest.axis_in_memory(0);
      const std::int64_t stride = nearest.strides()[axis];
      const std::int64_t slab =
          std::min(offset / nearest.element_bytes() / stride, nearest.shape()[axis] - 1);
      offset += slab * (strides[axis] - stride) * nearest.element_bytes();
    }
    lines_.push_back(fmt::format("assert {}({}, {}) == 0x{:02X}, {}",
                                 subject_.helpers.use("byte_at"), variable(damage->argument),
                                 offset, step_.dead_fill,
                                 text_literal("the kernel writes " + mismatch_.note)));
  }

  void same_in_both_steps() {
    const std::string& name = step_.call.arguments[mismatch_.argument].name;
    const std::string first = element(mismatch_.other_step, name, mismatch_.other_element);
    const std::string second = element(mismatch_.step, name, mismatch_.element);
    const std::string before = subject_.local("before");
    lines_.push_back(fmt::format("{}, {} = {}.item(), {}.item()", before, got_, first, second));
    lines_.push_back(
        fmt::format("assert {0} == {1} or (isnan({0}) and isnan({1})), "
                    "f\"{2} is {{{0}}}, but the same inputs gave {{{1}}} in {3}\"",
                    got_, before, second, first));
  }

  // A rule is code in the op's reference, so the script knows only the row that broke it.
  void differs_from_broken(const Span& row) {
    const Observation seen = observation();
    const DType dtype = tensor(row.argument).dtype();
    Lines values;
    for (std::int64_t index = row.begin; index < row.end(); ++index) {
      const Code code = load_code(dtype, seen.dense(row.argument), index);
      const bool is_real = is_float(dtype) && !is_held_as_bits(dtype, subject_.adapter.is_torch);
      values.push_back(is_real ? real_literal(decode(dtype, code)) : std::to_string(code));
    }
    lines_.push_back(fmt::format("{} = {}.reshape(-1)[{}:{}].tolist()", got_,
                                 variable(row.argument), row.begin, row.end()));
    lines_.push_back(
        fmt::format("assert str({}) != str([{}]), {}", got_, fmt::join(values, ", "),
                    text_literal(fmt::format("{} still has the row that {}", variable(row.argument),
                                             mismatch_.note))));
  }

  void is_not_too_frequent(const Excess& excess) {
    const std::vector<std::int64_t>& at = excess.elements;
    const std::int64_t stride = at.size() > 1 ? at[1] - at[0] : 1;
    const auto is_uneven = [&](std::int64_t one, std::int64_t next) {
      return next - one != stride;
    };
    const std::string selection =
        stride > 0 && std::ranges::adjacent_find(at, is_uneven) == at.end()
            ? fmt::format("{}:{}:{}", at.front(), at.back() + 1, stride)
            : fmt::format("[{}]", fmt::join(at, ", "));
    const std::string draws = subject_.local("draws");
    lines_.push_back(fmt::format("{} = {}.reshape(-1)[{}].tolist()", draws,
                                 variable(excess.argument), selection));
    lines_.push_back(fmt::format("{0} = sum({1} for draw in {2}) / len({2})", got_,
                                 among("draw", excess.values, false), draws));
    lines_.emplace_back("# A sound sampler exceeds this limit less than once in 1e9 runs.");
    lines_.push_back(fmt::format(
        "assert {0} <= {1}, f\"{{{0}:.2%}} of the draws are those values, not {2:.2f}%\"", got_,
        real_literal(excess.limit), 100 * excess.due));
  }

  const Subject& subject_;
  const Mismatch& mismatch_;
  const Step& step_;
  std::string got_;
  Lines lines_;
};

}  // namespace

Lines assertion_lines(const Subject& subject) { return Assertions(subject).write(); }

}  // namespace tightlane::standalone
