// The CPU executor only models the matrix cores, so their fragment layouts are checked on the card.
#include "tightlane/gpu/matrix.h"

#include <gtest/gtest.h>

#include <memory>

#include "tightlane/gpu/launch.h"

namespace tightlane::gpu {
namespace {

constexpr int kDepth = 3 * kFragmentSize;

// Small integers, which every type holds and sums exactly, with no symmetry to hide a wrong index.
TIGHTLANE_HOST_DEVICE float left_at(int row, int k) { return (row * 37 + k * k * 11) % 61 - 30; }
TIGHTLANE_HOST_DEVICE float right_at(int k, int column) {
  return (k * 29 + column * column * 7 + k * column) % 53 - 26;
}

struct Product {
  float at[kFragmentSize][kFragmentSize];
};

template <class T, Operand kRight>
__global__ void multiply_in_one_wave(Product* product) {
  __shared__ MatrixStorage<T, kFragmentSize, kDepth> left;
  __shared__ MatrixStorage<T, kDepth, kDepth> right;
  if (const int line = thread_in_block(); line < kFragmentSize) {
    for (int k = 0; k < kDepth; ++k) {
      *left.matrix().at(line, k) = from_float<T>(left_at(line, k));
      T* element =
          kRight == Operand::kPlain ? right.matrix().at(k, line) : right.matrix().at(line, k);
      *element = from_float<T>(right_at(k, line));
    }
  }
  __syncthreads();
  Fragment sum = {};
  multiply_add<kRight>(sum, left.matrix(), right.matrix(), kDepth);
  for (int r = 0; r < Fragment::kRows; ++r) {
    for (int c = 0; c < Fragment::kColumns; ++c) {
      product->at[Fragment::row(r)][Fragment::column(c)] = sum.values[r][c];
    }
  }
}

void expect_exact_product(void (*kernel)(Product*)) {
  Product* on_card = nullptr;
  if (cudaMalloc(&on_card, sizeof(Product)) != cudaSuccess) GTEST_SKIP() << "no CUDA card";
  const std::unique_ptr<Product, decltype(&cudaFree)> owner(on_card, cudaFree);
  ASSERT_EQ(cudaMemset(on_card, 0xFF, sizeof(Product)), cudaSuccess);
  ASSERT_TRUE(launch(kernel, {1, kWaveSize}, nullptr, on_card).ok());
  Product product;
  ASSERT_EQ(cudaMemcpy(&product, on_card, sizeof(product), cudaMemcpyDeviceToHost), cudaSuccess);

  for (int row = 0; row < kFragmentSize; ++row) {
    for (int column = 0; column < kFragmentSize; ++column) {
      float expected = 0;
      for (int k = 0; k < kDepth; ++k) expected += left_at(row, k) * right_at(k, column);
      ASSERT_EQ(product.at[row][column], expected) << "row " << row << ", column " << column;
    }
  }
}

template <class T>
class FragmentHoldsTheProduct : public testing::Test {};

using Types = testing::Types<BFloat16, Float16, float>;
TYPED_TEST_SUITE(FragmentHoldsTheProduct, Types);

TYPED_TEST(FragmentHoldsTheProduct, OfAPlainOperand) {
  expect_exact_product(multiply_in_one_wave<TypeParam, Operand::kPlain>);
}

TYPED_TEST(FragmentHoldsTheProduct, OfATransposedOperand) {
  expect_exact_product(multiply_in_one_wave<TypeParam, Operand::kTransposed>);
}

}  // namespace
}  // namespace tightlane::gpu
