#include "core/dtype.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace tightlane {
namespace {

constexpr std::array kNarrow{DType::kBFloat16, DType::kFloat16, DType::kE4m3fn,
                             DType::kE4m3fnuz, DType::kE5m2,    DType::kE5m2fnuz};

TEST(DType, EveryCodeButNaNSurvivesARoundTrip) {
  for (const DType dtype : kNarrow) {
    for (Code code = 0; code < Code{1} << (8 * format_of(dtype).bytes); ++code) {
      const double value = decode(dtype, code);
      ASSERT_EQ(encode(dtype, value), std::isnan(value) ? format_of(dtype).nan_code : code)
          << name_of(dtype);
    }
  }
}

TEST(DType, TiesGoToTheEvenCodeAndAllElseToTheNearest) {
  for (const DType dtype : kNarrow) {
    for (Code code = 0; code < format_of(dtype).largest_code; ++code) {
      const double tie = (decode(dtype, code) + decode(dtype, code + 1)) / 2;
      ASSERT_EQ(encode(dtype, tie), code + code % 2) << name_of(dtype);
      ASSERT_EQ(encode(dtype, std::nextafter(tie, 0.0)), code) << name_of(dtype);
      ASSERT_EQ(encode(dtype, std::nextafter(tie, kInfinity)), code + 1) << name_of(dtype);
    }
  }
}

TEST(DType, OverflowGivesInfinityOrElseNaN) {
  EXPECT_EQ(decode(DType::kFloat16, encode(DType::kFloat16, 65519)), 65504);
  EXPECT_EQ(decode(DType::kFloat16, encode(DType::kFloat16, -65520)), -kInfinity);
  EXPECT_EQ(encode(DType::kE4m3fn, 464), 0x7E);
  EXPECT_EQ(encode(DType::kE4m3fn, 465), 0x7F);
  EXPECT_EQ(encode(DType::kE4m3fnuz, 248), 0x80);
  EXPECT_EQ(encode(DType::kE5m2, 1e300), 0x7C);
}

RC_GTEST_PROP(DType, Float32RoundsAsTheProcessorDoes, ()) {
  const auto fraction = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::int64_t>());
  const double value = std::ldexp(static_cast<double>(fraction),
                                  *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(-220, 70)));
  RC_ASSERT(encode(DType::kFloat32, value) ==
            std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  RC_ASSERT(round_to(format_of(DType::kFloat32), value) == static_cast<float>(value));
}

}  // namespace
}  // namespace tightlane
