// The software conversion serves AMD's formats and every CPU run; the card's instruction checks it.
#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "tightlane/gpu/fp8.h"
#include "tightlane/gpu/launch.h"

namespace tightlane::gpu {
namespace {

constexpr int kPatterns = 1 << 16;
constexpr int kThreads = 256;

struct Codes {
  bool has_instruction;
  uint8_t software;
  uint8_t hardware;
};

struct Params {
  Codes* codes;
  Fp8Format format;
};

template <class Source>
__global__ void convert_every_pattern(const Params params) {
  const float value = to_float(Source{static_cast<uint16_t>(thread_in_grid())});
  params.codes[thread_in_grid()] = {TIGHTLANE_PTX >= 890, to_fp8_in_software(value, params.format),
                                    to_fp8(Floats<4>{value}, params.format)[0]};
}

template <class Source>
void expect_agreement(Fp8Format format) {
  int cards = 0;
  if (cudaGetDeviceCount(&cards) != cudaSuccess || cards == 0) GTEST_SKIP() << "no CUDA card";

  constexpr size_t kBytes = kPatterns * sizeof(Codes);
  Codes* on_card = nullptr;
  ASSERT_EQ(cudaMalloc(&on_card, kBytes), cudaSuccess);
  const std::unique_ptr<Codes, decltype(&cudaFree)> owner(on_card, cudaFree);
  const Status status = launch(convert_every_pattern<Source>, thread_per_item(kPatterns, kThreads),
                               nullptr, Params{on_card, format});
  ASSERT_TRUE(status.ok()) << status.message();
  std::vector<Codes> codes(kPatterns);
  ASSERT_EQ(cudaMemcpy(codes.data(), on_card, kBytes, cudaMemcpyDeviceToHost), cudaSuccess);

  if (!codes[0].has_instruction) GTEST_SKIP() << "this card's code has no FP8 instruction";
  for (int pattern = 0; pattern < kPatterns; ++pattern) {
    ASSERT_EQ(codes[pattern].software, codes[pattern].hardware) << "bits 0x" << std::hex << pattern;
  }
}

TEST(SoftwareFp8MatchesTheCard, BFloat16ToE4m3fn) {
  expect_agreement<BFloat16>(Fp8Format::kE4m3fn);
}
TEST(SoftwareFp8MatchesTheCard, BFloat16ToE5m2) { expect_agreement<BFloat16>(Fp8Format::kE5m2); }
TEST(SoftwareFp8MatchesTheCard, Float16ToE4m3fn) { expect_agreement<Float16>(Fp8Format::kE4m3fn); }
TEST(SoftwareFp8MatchesTheCard, Float16ToE5m2) { expect_agreement<Float16>(Fp8Format::kE5m2); }

}  // namespace
}  // namespace tightlane::gpu
