#include "core/formula.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

std::optional<std::int64_t> value_of(const std::string& text) {
  return Formula(text).evaluate([](std::string_view name) -> std::optional<std::int64_t> {
    if (name == "D") return 96;
    return name == "index" ? std::optional(8) : std::nullopt;
  });
}

TEST(Formula, ReadsAsInPython) {
  const std::vector<std::pair<std::string, std::int64_t>> expected{
      {"2 + 3 * 4 - 1", 13},
      {"(2 + 3) * -4", -20},
      {"D // 5 % 7", 5},
      {"cdiv(D, 64) + min(D, 3) + max(D, 3)", 101},
      {"D in (64, 96,) and index not in [1, 2]", 1},
      {"1 <= index <= 7", 0},
      {"not pow2(D) and pow2(index)", 1},
      {"D < 5 and D < 6 or D > 7", 1},
      {"D / 0", 0},
      {"\tD ==\r\n96 ", 1}};
  for (const auto& [text, value] : expected) EXPECT_EQ(value_of(text), value) << text;
}

TEST(Formula, AnUnknownSizeDecidesNothing) {
  EXPECT_EQ(value_of("K > 1"), std::nullopt);
  EXPECT_EQ(value_of("K > 1 and D == 96"), std::nullopt);
  EXPECT_EQ(value_of("K > 1 and D == 95"), 0);
  EXPECT_EQ(value_of("K > 1 or D == 96"), 1);
}

TEST(Formula, EachMistakeIsNamed) {
  const std::vector<std::pair<std::string, std::string>> expected{
      {"D = 4", "needs an operator where it has `= 4`"},
      {"D > 1 && D < 9", "needs an operator where it has `&& D < 9`"},
      {"D in (1, 2", "needs `)` at its end"},
      {"D ==", "needs a size or a number"},
      {"D == 99999999999999999999", "needs an integer"},
      {"is_pow2(D)", "did you mean `pow2`?"},
      {std::string(2000, '('), "past the limit"}};
  for (const auto& [text, cause] : expected) {
    EXPECT_THAT([&] { value_of(text); }, testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
  }
}

TEST(Suggestion, IsTheNearestNameOrElseAllOfThem) {
  const std::vector<std::string> names{"rms_norm", "rope", "silu_and_mul"};
  EXPECT_EQ(suggestion("RMSNorm", names), "; did you mean `rms_norm`?");
  EXPECT_EQ(suggestion("silu", names), "; did you mean `silu_and_mul`?");
  EXPECT_EQ(suggestion("gemm", names), "; there are rms_norm, rope, silu_and_mul");
}

}  // namespace
}  // namespace tightlane
