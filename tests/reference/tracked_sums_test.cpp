#include <gtest/gtest.h>

#include "core/dtype.h"
#include "core/random.h"
#include "tightlane/sums.h"

namespace tightlane::tracked {
namespace {

constexpr int kDotBits = 14;
constexpr int kTerms = 128;

class NarrowSums : public testing::Test {
 protected:
  NarrowSums() { current = &request_; }
  ~NarrowSums() override { current = nullptr; }

  static constexpr TightlaneRounding kFloat32{0x1p-24, 0x1p-126, 0x1.fffffep127};
  TightlaneRequest request_{
      .accumulator = kFloat32, .intermediate = kFloat32, .dot_bits = kDotBits};
  Random random_{1};
};

// In a random tree, each addition first cutting both terms to the larger's last bit.
double narrow_sum(std::vector<double> terms, double (*cut)(double), Random& random) {
  while (terms.size() > 1) {
    const double last = terms.back();
    terms.pop_back();
    double& other = terms[random.one_in(2) ? terms.size() - 1 : random.below(std::ssize(terms))];
    const double largest =
        std::max({std::abs(last), std::abs(other), std::abs(last + other), 1e-9});
    const double step = std::ldexp(2.0, std::ilogb(largest) - kDotBits);
    other = (cut(last / step) + cut(other / step)) * step;
  }
  return terms[0];
}

TEST_F(NarrowSums, HoldAnyOrderAndAnyRounding) {
  for (int trial = 0; trial < 300; ++trial) {
    const double offset = random_.pick({0.0, 0.0, 3.0});
    const double scale = random_.pick({0.02, 1.0, 50.0});
    const auto next = [&] {
      return tightlane::round_to(format_of(DType::kE4m3fn), scale * (offset + random_.bell()));
    };
    std::vector<Real> a;
    std::vector<Real> b;
    std::vector<double> terms;
    terms.reserve(kTerms);
    for (int index = 0; index < kTerms; ++index) {
      terms.push_back(a.emplace_back(Real::exact(next())).value *
                      b.emplace_back(Real::exact(next())).value);
    }
    const Real bound = dot(a, b);
    ASSERT_TRUE(bound.is_known());
    for (const auto cut : std::array<double (*)(double), 3>{std::floor, std::ceil, std::trunc}) {
      const double got = narrow_sum(terms, cut, random_);
      ASSERT_GE(got, bound.low) << trial;
      ASSERT_LE(got, bound.high) << trial;
    }
  }
}

TEST_F(NarrowSums, CostSmallIntegersNoMoreThanFloat32Does) {
  std::vector<Real> a(kTerms);
  for (Real& each : a) each = Real::exact(static_cast<double>(random_.between(-3, 3)));
  const Real narrow = dot(a, a);
  request_.dot_bits = 0;
  EXPECT_EQ(narrow.high, dot(a, a).high);
  EXPECT_LT(narrow.high - narrow.low, 0.1);
}

}  // namespace
}  // namespace tightlane::tracked
