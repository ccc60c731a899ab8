#include "suites/comparer.h"

#include <gtest/gtest.h>

namespace tightlane {
namespace {

// What becomes of an output element that holds `got`, given its fate.
CellState state_of(double got, double value, double error, DType dtype = DType::kFloat32) {
  const Step before{.call = {{{"out", Tensor::output(dtype, {1})}}}, .sentinel = 0x7B};
  const Step after{.call = {{{"out", Tensor::of(dtype, {1}, {got})}}}};
  const ImageLayout layout(after.call);
  std::vector<std::byte> image(layout.bytes);
  write_image(after, layout, image.data());
  const Observation observation(before, image);
  CellState state = CellState::kUntouched;
  Comparer comparer(before, observation,
                    [&](int, std::int64_t, const Cell& cell) { state = cell.state; });
  comparer.near({.count = 1}, &value, &error, &error);
  EXPECT_EQ(comparer.mismatch().has_value(),
            state == CellState::kWrong || state == CellState::kUnwritten);
  return state;
}

TEST(Comparer, NaNEqualsOnlyNaN) {
  EXPECT_EQ(state_of(kNaN, 1, 1e30), CellState::kWrong);
  EXPECT_EQ(state_of(1, kNaN, kNaN), CellState::kWrong);
  EXPECT_EQ(state_of(kInfinity, kNaN, kNaN), CellState::kWrong);
  EXPECT_EQ(state_of(kNaN, kNaN, kNaN), CellState::kConforms);
}

TEST(Comparer, AnInfinityIsNeverMetByAFiniteValueOrItsOpposite) {
  EXPECT_EQ(state_of(kInfinity, kInfinity, kInfinity), CellState::kConforms);
  EXPECT_EQ(state_of(3e38, kInfinity, kInfinity), CellState::kWrong);
  EXPECT_EQ(state_of(-kInfinity, kInfinity, kInfinity), CellState::kWrong);
}

TEST(Comparer, OnlyTheNearestRoundingConforms) {
  const double just_below_tie = 1 + 0x1p-8 - 0x1p-20;
  EXPECT_EQ(state_of(1, just_below_tie, 0, DType::kBFloat16), CellState::kConforms);
  EXPECT_EQ(state_of(1 + 0x1p-7, just_below_tie, 0, DType::kBFloat16), CellState::kWrong);
  EXPECT_EQ(state_of(1 + 0x1p-7, just_below_tie, 0x1p-19, DType::kBFloat16), CellState::kConforms);
}

TEST(Comparer, AResultPastTheOutputsRangeMustOverflow) {
  EXPECT_EQ(state_of(kInfinity, 1e6, 1, DType::kFloat16), CellState::kConforms);
  EXPECT_EQ(state_of(65504, 1e6, 1, DType::kFloat16), CellState::kWrong);
}

TEST(Comparer, ZerosOfEitherSignAreEqualButADenormalIsNot) {
  EXPECT_EQ(state_of(-0.0, 0, 0), CellState::kConforms);
  EXPECT_EQ(state_of(0x1p-149, 0, 0), CellState::kWrong);
}

TEST(Comparer, TellsUnwrittenAndUnspecifiedFromWrong) {
  EXPECT_EQ(state_of(decode(DType::kFloat32, 0x7B7B7B7B), 0, 0), CellState::kUnwritten);
  EXPECT_EQ(state_of(kNaN, 0, kInfinity), CellState::kUnspecified);
}

TEST(Observation, SeesAChangeToAnyByteOfAStridedImage) {
  Tensor tensor = Tensor::of(DType::kBFloat16, {2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  tensor.place({.gaps = {2, 1, 0}, .offset = 1});
  const Step step{.call = {{{"empty", Tensor::zeros(DType::kInt32, {0})}, {"x", tensor}}}};
  const ImageLayout layout(step.call);
  std::vector<std::byte> image(layout.bytes);
  write_image(step, layout, image.data());
  EXPECT_FALSE(Observation(step, image).damage() ||
               Observation(step, image).first_change(1, 0, 12));
  int in_elements = 0;
  for (std::byte& byte : image) {
    byte = ~byte;
    const Observation observation(step, image);
    const bool is_element = observation.first_change(1, 0, 12).has_value();
    ASSERT_NE(observation.damage().has_value(), is_element) << &byte - image.data();
    in_elements += is_element ? 1 : 0;
    byte = ~byte;
  }
  EXPECT_EQ(in_elements, 24);
}

}  // namespace
}  // namespace tightlane
