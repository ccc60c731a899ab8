// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a pure function of a key and
// a counter, so threads share no state and a replay repeats them.
#pragma once

#include "tightlane/gpu/platform.h"

namespace tightlane::gpu {

struct PhiloxBits {
  uint32_t a, b, c, d;
};

TIGHTLANE_HOST_DEVICE constexpr PhiloxBits philox(uint64_t key, uint64_t counter_low,
                                                  uint64_t counter_high) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  PhiloxBits bits = {low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * bits.a;
    const uint64_t second = uint64_t{0xCD9E8D57} * bits.c;
    bits = {high(second) ^ bits.b ^ (low(key) + round * 0x9E3779B9u), low(second),
            high(first) ^ bits.d ^ (high(key) + round * 0xBB67AE85u), low(first)};
  }
  return bits;
}

// Known answers of the published generator.
static_assert(philox(0, 0, 0).a == 0x6627E8D5 && philox(0, 0, 0).d == 0x9B00DBD8);
static_assert(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX).a == 0x408F276D);

// A multiple of 2^-24 in [0, 1).
TIGHTLANE_DEVICE float to_uniform(uint32_t bits) {
  return static_cast<float>(bits >> 8) * 0x1p-24f;
}

}  // namespace tightlane::gpu
