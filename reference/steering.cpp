#include "reference/steering.h"

#include <algorithm>
#include <cmath>

namespace tightlane {
namespace {

constexpr std::int64_t kLargestSteered = 1 << 20;

void sort_distinct(std::vector<std::int64_t>& sizes) {
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
}

}  // namespace

std::vector<std::int64_t> telling_sizes(const Formula& formula) {
  std::vector<std::int64_t> sizes;
  for (std::int64_t power = 1; power <= 1024; power *= 2) sizes.push_back(power);
  for (const std::int64_t constant : formula.constants()) {
    if (constant > kLargestSteered) continue;
    sizes.insert(sizes.end(), {constant - 1, constant, constant + 1});
    for (std::int64_t divisor = 2; divisor * divisor <= constant; ++divisor) {
      if (constant % divisor == 0) sizes.insert(sizes.end(), {divisor, constant / divisor});
    }
  }
  sort_distinct(sizes);
  return sizes;
}

std::int64_t steer(std::int64_t size, std::int64_t least, std::int64_t most, const Formula& formula,
                   const std::function<bool(std::int64_t)>& is_allowed, Random& random) {
  if (is_allowed(size)) return size;
  std::vector<std::int64_t> sizes;
  for (const std::int64_t step : telling_sizes(formula)) {
    if (step < 1) continue;
    sizes.insert(sizes.end(), {step, size / step * step, (size / step + 1) * step, 3 * step});
  }
  sort_distinct(sizes);
  std::erase_if(sizes, [&](std::int64_t each) { return each < least || !is_allowed(each); });
  if (sizes.empty()) return size;
  // An empty axis is allowed by most formulas, and tests little.
  if (sizes.size() > 1 && sizes.front() == 0) sizes.erase(sizes.begin());
  const std::vector<std::int64_t> listed = formula.constants();
  if (std::ranges::all_of(sizes,
                          [&](std::int64_t each) { return std::ranges::count(listed, each) > 0; }))
    return sizes[random.below(std::ssize(sizes))];
  if (random.one_in(4)) {
    constexpr std::int64_t kFew = 8;
    const std::int64_t within = std::ranges::upper_bound(sizes, most) - sizes.begin();
    return sizes[random.below(std::clamp<std::int64_t>(within, 1, kFew))];
  }
  return *std::ranges::min_element(
      sizes, {}, [&](std::int64_t each) { return std::pair(each > most, std::abs(each - size)); });
}

}  // namespace tightlane
