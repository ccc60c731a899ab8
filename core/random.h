#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace tightlane {

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>((static_cast<__uint128_t>(next()) * count) >> 64);
  }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + below(most - least + 1);
  }
  bool one_in(std::int64_t count) { return below(count) == 0; }

  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double uniform(double least, double most) { return least + (most - least) * uniform(); }

  // Close to a unit normal: the sum of four uniforms.
  double bell() {
    const std::uint64_t bits = next();
    const std::uint64_t pairs = (bits & 0x0000FFFF0000FFFF) + ((bits >> 16) & 0x0000FFFF0000FFFF);
    const auto sum = static_cast<std::int64_t>((pairs >> 32) + (pairs & 0xFFFFFFFF));
    return static_cast<double>(sum - 131070) * (1.7320508075688772 / 65536);
  }

  template <typename T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(std::ssize(values))];
  }

  template <typename T>
  void shuffle(std::vector<T>& values) {
    for (auto count = std::ssize(values); count > 1; --count) {
      std::swap(values[count - 1], values[below(count)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace tightlane
