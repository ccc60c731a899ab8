// Draws obey a declaration.
#include <gmock/gmock.h>

#include <set>

#include "core/error.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

constexpr int kDraws = 200;

std::vector<Call> calls_for(const std::string& op, const std::string& declaration) {
  const Kernel kernel = declare_kernel("mine", 0, {}, op, declaration);
  const Generator generator(kernel, CheckSet().set(), false);
  std::vector<Call> calls;
  for (int seed = 0; seed < kDraws; ++seed) {
    for (const Step& step : generator.draw(seeded_choices(seed), {}, seed % 8).drawn.steps)
      calls.push_back(step.call);
  }
  return calls;
}

std::string conv_with(const std::string& fields) {
  return R"({"arguments": ["x", "base", "delta", "block_size", "out"], )" + fields + "}";
}

TEST(DeclaredCalls, SizesThatOnlyProductsReachAreMetInManyWays) {
  std::set<Shape> shapes;
  for (const Call& call : calls_for(
           "grouped_conv", conv_with(R"("sizes": "C == 2048 and C // G in [16, 32] and A > 1")"))) {
    EXPECT_EQ(call.tensor("x").shape()[1], 2048);
    EXPECT_THAT(call.tensor("delta").shape(),
                testing::ElementsAre(testing::_, testing::Gt(1), testing::AnyOf(128, 64)));
    shapes.insert(call.tensor("delta").shape());
  }
  EXPECT_GT(shapes.size(), 30);
}

TEST(DeclaredCalls, SizesThatNothingMeetsAreAnError) {
  EXPECT_THAT([] { calls_for("grouped_conv", conv_with(R"("sizes": "C < G")")); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the kernel needs `C < G`")));
}

TEST(DeclaredCalls, EveryStepHasTheDeclaredForm) {
  int strided = 0;
  for (const Call& call : calls_for("rms_norm", R"({
      "arguments": ["x", "weight", "residual", "out"], "required": ["residual"],
      "fixed": {"eps": 0.5}, "aliased": {"out": "x"}, "contiguous": ["residual"],
      "alignment": 16, "dtypes": ["float16"]})")) {
    EXPECT_EQ(call.real("eps"), 0.5);
    EXPECT_EQ(call.tensor("out").placement().overwrites, "x");
    EXPECT_TRUE(call.tensor("residual").is_dense());
    const Tensor& x = call.tensor("x");
    EXPECT_EQ(x.placement().offset % 8 + (x.strides()[0] - x.shape()[1]) % 8, 0);
    strided += x.is_dense() ? 0 : 1;
  }
  EXPECT_GT(strided, 0);
}

TEST(DeclaredCalls, TypesAndPackedRowsAreKept) {
  std::set<DType> caches;
  int strided = 0;
  for (const Call& call : calls_for("kv_store", R"({
      "arguments": ["k", "v", "slots", "fp8_format", "k_cache", "v_cache"], "packed": true,
      "dtypes": ["bfloat16"], "types": {"slots": ["int64"], "k_cache": ["act", "e5m2"]}})")) {
    EXPECT_EQ(call.tensor("slots").dtype(), DType::kInt64);
    const Tensor& k = call.tensor("k");
    EXPECT_EQ(k.strides()[1], k.shape()[2]);
    strided += k.is_dense() ? 0 : 1;
    caches.insert(call.tensor("k_cache").dtype());
  }
  EXPECT_GT(strided, 0);
  EXPECT_THAT(caches, testing::UnorderedElementsAre(DType::kBFloat16, DType::kE5m2));
}

class CompiledKernel : public EachOp {};

TEST_P(CompiledKernel, GetsManyBatchesOfEachModel) {
  if (op().schema.on_host) GTEST_SKIP() << "a host op is not compiled for its shapes";
  Kernel kernel = most_general_kernel(op());
  kernel.declaration.jit = true;
  const CallSource source(kernel, 0);
  constexpr int kModels = 4;
  std::vector<Call> forms;
  std::set<std::uint64_t> distinct;
  for (int seed = 0; seed < kDraws / 2; ++seed) {
    const Call call = source.draw(seeded_choices(seed), {}, seed % kModels);
    ASSERT_EQ(admit(kernel, call).reason, "");
    distinct.insert(Case{.steps = {{.call = call}}}.fingerprint());
    const auto is_alike = [&](const Call& other) {
      return of_one_model({kernel.contract, call}, {kernel.contract, other});
    };
    if (std::ranges::none_of(forms, is_alike)) forms.push_back(call);
  }
  EXPECT_LE(forms.size(), kModels + 1);
  EXPECT_GT(distinct.size(), kDraws / 3);
}

INSTANTIATE_TEST_SUITE_P(Ops, CompiledKernel, EachOp::names(), EachOp::name);

}  // namespace
}  // namespace tightlane
