// An integer formula over sizes, in Python's notation: "D in (64, 128) and H % Hkv == 0".
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tightlane {

class Formula {
 public:
  // Gives nothing for a name that has no value.
  using Values = std::function<std::optional<std::int64_t>(std::string_view name)>;

  Formula() = default;  // Always holds.
  // Throws, quoting the text, if it is not a formula.
  explicit Formula(std::string text);

  const std::string& text() const { return text_; }
  bool empty() const { return text_.empty(); }
  const std::vector<std::string>& names() const { return names_; }
  std::vector<std::int64_t> constants() const;

  // Nothing if it depends on a name with no value. A comparison is 0 or 1, and x / 0 is 0.
  std::optional<std::int64_t> evaluate(const Values& values) const;
  // False only if the values that are known already rule it out.
  bool may_hold(const Values& values) const { return evaluate(values).value_or(1) != 0; }

 private:
  class Parser;
  struct Node {
    enum class Kind : std::uint8_t { kNumber, kName, kAnd, kOr, kOperation } kind;
    std::int64_t number = 0;  // Or a position in `names_`.
    std::int64_t (*operation)(std::int64_t, std::int64_t) = nullptr;
    int left = -1;
    int right = -1;
  };
  std::optional<std::int64_t> evaluate(const Node& node, const Values& values) const;

  std::string text_;
  std::vector<std::string> names_;
  std::vector<Node> nodes_;  // The last is the root.
};

}  // namespace tightlane
