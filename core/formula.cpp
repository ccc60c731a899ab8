#include "core/formula.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <span>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

using Number = std::int64_t;

constexpr std::size_t kLongestFormula = 1024;  // It bounds the depth of recursion too.

struct Operator {
  std::string_view symbol;
  Number (*apply)(Number, Number);
};

// Sizes are small, so only a nonsensical formula wraps.
template <typename Operation>
Number wrapping(Number left, Number right) {
  return static_cast<Number>(Operation()(std::uint64_t(left), std::uint64_t(right)));
}

template <typename Comparison>
Number test(Number left, Number right) {
  return Comparison()(left, right) ? 1 : 0;
}

Number quotient(Number left, Number right) { return right > 0 ? left / right : 0; }

// A symbol stands before any that it starts with.
constexpr std::array<Operator, 6> kComparisons{{{"==", test<std::equal_to<>>},
                                                {"!=", test<std::not_equal_to<>>},
                                                {"<=", test<std::less_equal<>>},
                                                {">=", test<std::greater_equal<>>},
                                                {"<", test<std::less<>>},
                                                {">", test<std::greater<>>}}};
constexpr std::array<Operator, 2> kSums{
    {{"+", wrapping<std::plus<>>}, {"-", wrapping<std::minus<>>}}};
constexpr std::array<Operator, 4> kProducts{
    {{"*", wrapping<std::multiplies<>>},
     {"//", quotient},
     {"/", quotient},
     {"%", [](Number left, Number right) { return right > 0 ? left % right : 0; }}}};
constexpr std::array<Operator, 4> kFunctions{
    {{"pow2",
      [](Number size, Number) -> Number {
        return std::has_single_bit(std::uint64_t(size)) ? 1 : 0;
      }},
     {"cdiv",
      [](Number left, Number right) {
        return right > 0 ? left / right + (left % right > 0 ? 1 : 0) : 0;
      }},
     {"min", [](Number left, Number right) { return std::min(left, right); }},
     {"max", [](Number left, Number right) { return std::max(left, right); }}}};

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

}  // namespace

// Each method adds nodes, and returns the position of their root.
class Formula::Parser {
 public:
  explicit Parser(Formula& formula) : formula_(formula), rest_(formula.text_) { advance(0); }

  void parse() {
    alternatives();
    if (!rest_.empty()) fail("an operator");
  }

 private:
  int alternatives() {
    int left = conjunction();
    while (take("or")) left = add({.kind = Node::Kind::kOr, .left = left, .right = conjunction()});
    return left;
  }

  int conjunction() {
    int left = comparison();
    while (take("and")) left = add({.kind = Node::Kind::kAnd, .left = left, .right = comparison()});
    return left;
  }

  int comparison() {
    if (take("not")) return negated(comparison());
    int left = sum();
    if (take("in")) return member(left);
    if (take("not")) {
      expect("in");
      return negated(member(left));
    }
    int chain = -1;  // As in 1 <= K <= 8.
    while (const Operator* compare = take_any(kComparisons)) {
      const int right = sum();
      const int link = apply(*compare, left, right);
      chain = chain < 0 ? link : add({.kind = Node::Kind::kAnd, .left = chain, .right = link});
      left = right;
    }
    return chain < 0 ? left : chain;
  }

  int member(int tested) {
    const bool is_list = take("[");
    if (!is_list) expect("(");
    const std::string_view end = is_list ? "]" : ")";
    int any = apply(kComparisons[0], tested, sum());
    while (take(",") && !rest_.starts_with(end)) {
      any = add(
          {.kind = Node::Kind::kOr, .left = any, .right = apply(kComparisons[0], tested, sum())});
    }
    expect(end);
    return any;
  }

  int sum() {
    int left = product();
    while (const Operator* next = take_any(kSums)) left = apply(*next, left, product());
    return left;
  }

  int product() {
    int left = term();
    while (const Operator* next = take_any(kProducts)) left = apply(*next, left, term());
    return left;
  }

  int term() {
    if (take("-")) {
      const int zero = add({.kind = Node::Kind::kNumber});
      return apply(kSums[1], zero, term());
    }
    if (take("(")) {
      const int inner = alternatives();
      expect(")");
      return inner;
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (word.empty()) fail("a size or a number");
    if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) return number(word);
    advance(word.size());
    if (take("(")) return call(word);
    std::vector<std::string>& names = formula_.names_;
    if (std::ranges::count(names, word) == 0) names.push_back(word);
    return add(
        {.kind = Node::Kind::kName, .number = std::ranges::find(names, word) - names.begin()});
  }

  int number(const std::string& digits) {
    Node node{.kind = Node::Kind::kNumber};
    const auto [end, failure] = std::from_chars(digits.data(), &*digits.end(), node.number);
    if (failure != std::errc() || *end != '\0') fail("an integer");
    advance(digits.size());
    return add(node);
  }

  int call(const std::string& name) {
    const auto* function = std::ranges::find(kFunctions, name, &Operator::symbol);
    if (function == kFunctions.end()) {
      throw Error("`{}` has the unknown function `{}`{}", formula_.text_, name,
                  suggestion(name, kFunctions, &Operator::symbol));
    }
    const int first = sum();
    if (name != "pow2") expect(",");
    const int second = name != "pow2" ? sum() : add({.kind = Node::Kind::kNumber});
    expect(")");
    return apply(*function, first, second);
  }

  int negated(int condition) {
    return apply(kComparisons[0], condition, add({.kind = Node::Kind::kNumber}));
  }
  int apply(const Operator& of, int left, int right) {
    return add(
        {.kind = Node::Kind::kOperation, .operation = of.apply, .left = left, .right = right});
  }
  int add(const Node& node) {
    formula_.nodes_.push_back(node);
    return static_cast<int>(formula_.nodes_.size()) - 1;
  }

  bool take(std::string_view symbol) {
    const bool runs_on = is_in_word(symbol.back()) && rest_.size() > symbol.size() &&
                         is_in_word(rest_[symbol.size()]);
    if (!rest_.starts_with(symbol) || runs_on) return false;
    advance(symbol.size());
    return true;
  }
  const Operator* take_any(std::span<const Operator> operators) {
    for (const Operator& candidate : operators) {
      if (take(candidate.symbol)) return &candidate;
    }
    return nullptr;
  }
  void expect(std::string_view symbol) {
    if (!take(symbol)) fail(fmt::format("`{}`", symbol));
  }
  void advance(std::size_t letters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", letters), rest_.size()));
  }
  [[noreturn]] void fail(std::string_view due) const {
    throw Error("`{}` needs {} {}", formula_.text_, due,
                rest_.empty() ? "at its end" : fmt::format("where it has `{}`", rest_));
  }

  Formula& formula_;
  std::string_view rest_;
};

Formula::Formula(std::string text) : text_(std::move(text)) {
  if (text_.size() > kLongestFormula)
    throw Error("`{:.40}...` is past the limit of {} letters", text_, kLongestFormula);
  if (!text_.empty()) Parser(*this).parse();
}

std::vector<Number> Formula::constants() const {
  std::vector<Number> found;
  for (const Node& node : nodes_) {
    if (node.kind == Node::Kind::kNumber) found.push_back(node.number);
  }
  return found;
}

std::optional<Number> Formula::evaluate(const Values& values) const {
  return nodes_.empty() ? 1 : evaluate(nodes_.back(), values);
}

std::optional<Number> Formula::evaluate(const Node& node, const Values& values) const {
  if (node.kind == Node::Kind::kNumber) return node.number;
  if (node.kind == Node::Kind::kName) return values(names_[node.number]);
  const std::optional<Number> left = evaluate(nodes_[node.left], values);
  const std::optional<Number> right = evaluate(nodes_[node.right], values);
  if (node.kind == Node::Kind::kOperation)
    return left && right ? std::optional(node.operation(*left, *right)) : std::nullopt;
  // One side can decide, whatever the other is.
  const bool deciding = node.kind == Node::Kind::kOr;
  if ((left && (*left != 0) == deciding) || (right && (*right != 0) == deciding))
    return deciding ? 1 : 0;
  return left && right ? std::optional<Number>(deciding ? 0 : 1) : std::nullopt;
}

}  // namespace tightlane
