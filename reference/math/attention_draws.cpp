#include "reference/math/attention_draws.h"

#include <algorithm>

namespace tightlane {
namespace {

double ordinary_size(const Tensor& tensor) { return is_fp8(tensor.dtype()) ? kStoredE4m3Size : 1; }

std::int64_t slot_width(const Tensor& cache) {
  return product(std::span(cache.shape()).subspan(2));
}

void clear(Tensor& tensor) { tensor.fill_code(0, tensor.size(), 0); }

void set_within_range(Tensor& tensor, std::int64_t element, double value) {
  const double largest = format_of(tensor.dtype()).largest;
  tensor.set_real(element, std::clamp(value, -largest, largest));
}

// Each row of the last axis gets one element that is not 0.
void fill_one_hot(Tensor& tensor, double size, Random& random) {
  clear(tensor);
  const std::int64_t width = tensor.shape().back();
  for (std::int64_t first = 0; first < tensor.size(); first += width) {
    set_within_range(tensor, first + random.below(width), size);
  }
}

// However long the context, a landmark is then a large share of the result.
void keep_only(Tensor& values, const Selection& landmarks) {
  const Tensor full = values;
  clear(values);
  const std::int64_t bytes = slot_width(values) * values.element_bytes();
  for (const std::int64_t slot : landmarks) {
    std::ranges::copy(full.bytes().subspan(slot * bytes, bytes),
                      values.mutable_bytes().begin() + slot * bytes);
  }
}

// Through one channel, some landmarks outscore all other keys for every query.
void raise_keys(Tensor& queries, Tensor& keys, double scale, const Selection& landmarks,
                Random& random) {
  const std::int64_t width = keys.shape().back();
  const std::int64_t channel = random.pick({std::int64_t{0}, width - 1, random.below(width)});
  const double key_size = 16 * ordinary_size(keys);
  // Past 89, an exponential overflows unless the maximum is subtracted.
  const double lead = random.pick({8, 16, 30, 120});
  for (std::int64_t element = channel; element < queries.size(); element += width) {
    set_within_range(queries, element, lead / (scale * key_size));
  }
  const std::int64_t stride = slot_width(keys);
  for (const std::int64_t slot : landmarks) {
    if (random.one_in(2)) continue;
    for (std::int64_t element = channel; element < stride; element += width) {
      set_within_range(keys, slot * stride + element, key_size);
    }
  }
}

}  // namespace

Context draw_context(Draw& draw, std::int64_t on_cpu, std::int64_t long_one_in) {
  if (!draw.chance("long context", long_one_in)) {
    return {draw.length("context", 1, 140, on_cpu), false};
  }
  Random& random = draw.random();
  const auto split = random.pick<std::int64_t>({256, 256, 256, 512, 512, 768, 1024, 1024, 2048});
  return {split + random.pick<std::int64_t>({-1, 0, 1, 1, random.between(-100, 100)}), true};
}

std::int64_t beside_boundary(Random& random, std::int64_t most, std::int64_t page_size) {
  auto step = random.pick<std::int64_t>({page_size, page_size, 1, 16, 32, 64, 128, 256, 512, 1024});
  while (step > most + 1) step = (step + 1) / 2;
  const std::int64_t boundary = step * random.between(1, (most + 1) / step);
  return std::clamp<std::int64_t>(boundary + random.between(-1, 1), 0, most);
}

double draw_sm_scale(Draw& draw, std::int64_t width) {
  Random& random = draw.random();
  double scale = 1 / std::sqrt(static_cast<double>(width));
  if (draw.chance("own sm_scale")) {
    constexpr double kDeepSeekScale = 0.13523;
    scale = draw.production()
                ? kDeepSeekScale
                : random.pick({1.0, kDeepSeekScale, std::exp2(random.uniform(-8, 2))});
  }
  scale = static_cast<float>(scale);
  draw.set("sm_scale", scale);
  return scale;
}

double draw_descale(Draw& draw, std::string_view name, std::string_view tensor) {
  Random& random = draw.random();
  double scale = 1;
  if (is_fp8(draw.tensor(tensor)->dtype())) {
    draw.set_included(name, draw.production() || !random.one_in(8));
    const double exponent = random.uniform(-2, 2);
    // A power of two leaves nothing to round, so it has the sharper bound.
    const bool is_exact = draw.production() || random.one_in(2);
    scale =
        static_cast<float>(std::exp2(is_exact ? std::round(exponent) : exponent) / kStoredE4m3Size);
  }
  if (!draw.include(name, 4)) return 1;
  draw.set(name, scale);
  return scale;
}

void draw_attention_data(Draw& draw, Tensor& queries, Tensor& keys, Tensor& values, double scale,
                         const Selection& landmarks) {
  Random& random = draw.random();
  const int fills = draw.chance("extreme values", 12) ? kAllFills : kModerateFills;
  const auto any_fill = [&] {
    return draw.production() || random.one_in(2) ? Fill::kBell
                                                 : static_cast<Fill>(random.below(fills));
  };
  fill(keys, any_fill(), ordinary_size(keys), random);
  if (&values != &keys) fill(values, any_fill(), ordinary_size(values), random);

  // A model's scores are far from even, and an average of thousands of values would be near 0.
  const double spread = draw.production() ? 2.5 : std::exp2(random.uniform(-2, 2));
  const double query_size = spread / (scale * ordinary_size(keys));
  if (draw.chance("zero queries", 6)) {
    clear(queries);
  } else if (draw.chance("one-hot queries", 4)) {
    fill_one_hot(queries, query_size, random);
  } else {
    const auto width = static_cast<double>(keys.shape().back());
    fill(queries, any_fill(), query_size / std::sqrt(width), random);
  }

  if (draw.chance("few values", 4)) {
    keep_only(values, landmarks);
  } else if (draw.chance("one-hot values", 4)) {
    fill_one_hot(values, ordinary_size(values), random);
  }
  if (draw.chance("dominant keys", 5)) raise_keys(queries, keys, scale, landmarks, random);
}

}  // namespace tightlane
