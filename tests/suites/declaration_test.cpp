#include <gmock/gmock.h>

#include "core/error.h"
#include "suites/kernel.h"

namespace tightlane {
namespace {

void expect_error(const std::string& op, const std::string& declaration, const std::string& cause) {
  EXPECT_THAT([&] { declare_kernel("mine", 0, {"mine.so"}, op, declaration); },
              testing::ThrowsMessage<Error>(testing::AllOf(
                  testing::HasSubstr("kernel mine of mine.so"), testing::HasSubstr(cause))));
}

std::string with_arguments(const std::string& more) {
  return R"({"arguments": ["x", "fp8_format", "out"], )" + more + "}";
}

TEST(Declaration, EachMistakeIsNamed) {
  expect_error("fp8_quantise", "{}", "`fp8_quantise` is not an op");

  expect_error("fp8_quantize", R"({"arguments": ["input"]})", "has no argument `input`");
  expect_error("fp8_quantize", with_arguments(R"("determinstic": true)"),
               "`determinstic` is not a field");
  expect_error("fp8_quantize", with_arguments(R"("dtypes": ["int32"])"), "`int32` is not float32");
  expect_error("fp8_quantize", with_arguments(R"("conventions": {"pad_slot": "sink"})"),
               "no convention `pad_slot`");
  expect_error("fp8_quantize", with_arguments(R"("conventions": {"scale_by": "times"})"),
               "there are divide, reciprocal");
}

TEST(Declaration, ProductsAreRoundedUnlessItsPrecisionSaysOtherwise) {
  const auto products = [](const std::string& precision) {
    return parse_declaration(R"({"precision": )" + precision + "}").precision.products;
  };
  EXPECT_EQ(products("{}"), Products::kRounded);
  EXPECT_EQ(products(R"({"products": "exact"})"), Products::kExact);
  EXPECT_EQ(products(R"({"intermediate": "float32"})"), Products::kExact);
  EXPECT_EQ(products(R"({"intermediate": "float32", "products": "fp8"})"), Products::kFp8);
  EXPECT_THROW(products(R"({"products": "tf32"})"), Error);
}

TEST(Declaration, PromisesNothingByDefault) {
  const Kernel kernel =
      declare_kernel("mine", 0, {}, "fp8_quantize", with_arguments(R"("conventions": {})"));
  EXPECT_FALSE(kernel.declaration.validates || kernel.declaration.deterministic ||
               kernel.declaration.batch_invariant);
  EXPECT_EQ(kernel.contract.convention("fp8_overflow"), "sat_all");
}

}  // namespace
}  // namespace tightlane
