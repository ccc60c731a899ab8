#include "fuzz/shrink/simpler_values.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace tightlane {
namespace {

// Where shrinking ends if a fault shows exactly for the values that pass `fails`.
double shrunk(DType dtype, double value, bool (*fails)(double)) {
  Code code = encode(dtype, value);
  while (true) {
    const std::vector<Code> codes = simpler_codes(dtype, code);
    const auto next =
        std::ranges::find_if(codes, [&](Code each) { return fails(decode(dtype, each)); });
    if (next == codes.end()) return decode(dtype, code);
    code = *next;
  }
}

TEST(SimplerValues, EndAtTheFirstPowerOfTwoPastALimit) {
  const auto overflows = [](double value) { return !(std::abs(value) <= 464); };
  EXPECT_EQ(shrunk(DType::kBFloat16, -3.1e30, overflows), 512);
  EXPECT_EQ(shrunk(DType::kBFloat16, kNaN, overflows), 512);
  EXPECT_EQ(shrunk(DType::kInt64, 1e15, overflows), 465);
}

TEST(SimplerValues, KeepNaNOnlyIfNothingElseFails) {
  EXPECT_TRUE(
      std::isnan(shrunk(DType::kFloat32, kNaN, [](double value) { return std::isnan(value); })));
}

RC_GTEST_PROP(SimplerValues, CannotBeFollowedForEver, (std::uint16_t bits)) {
  int steps = 0;
  for (Code code = bits; code != 0; ++steps) {
    const std::vector<Code> codes = simpler_codes(DType::kFloat16, code);
    RC_ASSERT(!codes.empty() && steps < 200);
    code = codes.back();
  }
}

}  // namespace
}  // namespace tightlane
