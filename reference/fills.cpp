#include "reference/fills.h"

#include <cstring>

namespace tightlane {
namespace {

constexpr std::int64_t kPeriod = 262147;

template <typename Next>
void fill_from(Tensor& tensor, const Next& next) {
  std::vector<double> values(std::min(tensor.size(), kPeriod));
  const double largest = is_float(tensor.dtype()) ? format_of(tensor.dtype()).largest : kInfinity;
  for (double& value : values) value = std::clamp<double>(next(), -largest, largest);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  store_reals(tensor.dtype(), bytes.data(), std::ssize(values), values.data());
  const std::size_t period = kPeriod * tensor.element_bytes();
  for (std::size_t done = period; done < bytes.size(); done += period) {
    std::memcpy(&bytes[done], bytes.data(), std::min(period, bytes.size() - done));
  }
}

double with_exponent(Random& random, int least, int most) {
  return (random.one_in(2) ? 1 : -1) * random.uniform(1, 2) *
         power_of_two(static_cast<int>(random.between(least, most)));
}

}  // namespace

void fill(Tensor& tensor, const std::function<double()>& next) { fill_from(tensor, next); }

void fill(Tensor& tensor, Fill style, double scale, Random& random) {
  if (tensor.dtype() == DType::kBool) return fill_from(tensor, [&] { return random.one_in(2); });
  if (!is_float(tensor.dtype())) return fill_from(tensor, [&] { return random.below(100); });
  switch (style) {
    case Fill::kBell:
      return fill_from(tensor, [&] { return scale * random.bell(); });
    case Fill::kSmallIntegers:
      return fill_from(tensor, [&] { return scale * static_cast<double>(random.between(-3, 3)); });
    case Fill::kImpulses: {
      const std::int64_t spacing = tensor.rank() == 0 ? 1 : tensor.shape().back();
      return fill_from(tensor, [&] { return random.one_in(spacing) ? scale : 0; });
    }
    case Fill::kPositive:
      return fill_from(tensor, [&] { return scale * random.uniform(0.5, 1.5); });
    case Fill::kWide:
      return fill_from(tensor, [&] { return scale * with_exponent(random, -19, 17); });
    case Fill::kAnyFinite: {
      const Format& format = format_of(tensor.dtype());
      const int least = std::max(format.least_exponent - format.fraction_bits, -1022);
      const int most = std::ilogb(format.largest);
      return fill_from(tensor, [&] { return with_exponent(random, least, most); });
    }
  }
}

}  // namespace tightlane
