#include "tightlane/kernels/group_fp8_quantize.h"

#include "team.h"
#include "tightlane/gpu/fp8.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kMaxThreads = 256;
constexpr float kLargestCode = 448;
constexpr float kUe8m0Floor = 1e-10f;

template <class Act>
struct Params {
  Rows<const Act, 1> x;
  Rows<uint8_t, 1> out;
  Rows<float, 1> scales;
  int64_t tokens;
  int64_t group_size;
  Divisor groups;
  Divisor team_size;
  float eps;
  bool scale_ue8m0;
};

// For a normal number above 0. Any fraction bit carries into the exponent.
TIGHTLANE_DEVICE float round_up_to_power_of_two(float value) {
  constexpr uint32_t kFraction = (1u << kFloatFractionBits) - 1;
  return bit_cast<float>((bit_cast<uint32_t>(value) + kFraction) & ~kFraction);
}

// Split:     a team takes one group of one token. Each thread keeps its first portion in registers
//            and reads any further portions twice.
// Invariant: the codes come from the very scale that is stored, by a correctly rounded division.
// Reason:    a product with the reciprocal would move values that lie on a tie between two codes.
template <class Act>
__global__ void __launch_bounds__(kMaxThreads) quantize_by_group(const Params<Act> params) {
  const auto team_size = static_cast<int>(params.team_size.value());
  const auto [team, member] = params.team_size.divide(thread_in_grid());
  const auto [token, group] = params.groups.divide(team);
  const int64_t begin = group * params.group_size;
  const auto kept = Portion<Act>::of(member, team_size, begin,
                                     token < params.tokens ? begin + params.group_size : 0);
  const Act* x = params.x.row(token);

  float largest = params.eps;
  const auto add_magnitudes = [&](Portion<Act> portion) {
    const auto values = portion.load(x);
    portion.for_each([&](int v, int e) {
      largest = max_ignoring_nan(largest, gpu::abs(to_float(values[v][e])));
    });
    return values;
  };
  for (auto portion = kept.next(); !portion.empty(); portion = portion.next()) {
    add_magnitudes(portion);
  }
  auto values = add_magnitudes(kept);
  largest = team_reduce(largest, 0.0f, [](float a, float b) { return greatest(a, b); }, team_size);

  float scale = divide(largest, kLargestCode);
  if (params.scale_ue8m0) scale = round_up_to_power_of_two(greatest(scale, kUe8m0Floor));
  if (member == 0 && !kept.empty()) params.scales.row(token)[group] = scale;

  const ScaleDivisor divisor(scale);
  uint8_t* out = params.out.row(token);
  for (auto portion = kept; !portion.empty(); portion = portion.next()) {
    if (portion.first != kept.first) values = portion.load(x);
    TIGHTLANE_UNROLL
    for (int v = 0; v < Portion<Act>::kVectors; ++v) {
      if (portion(v) == 0) continue;
      store(out + portion.start_of(v),
            to_fp8(divisor.divide(to_floats(values[v])), Fp8Format::kE4m3fn), portion(v));
    }
  }
}

Status validate(const GroupFp8QuantizeArgs& args) {
  Validator check;
  Axis tokens{"T"}, channels{"D"}, groups{"D / G"};
  check.tensor("x", args.x, kActTypes, {&tokens, &channels});
  check.tensor("out", args.out, DType::kE4m3fn, {&tokens, &channels});
  check.tensor("scales", args.scales, DType::kFloat32, {&tokens, &groups});
  check.require(args.eps >= 1e-30f && args.eps <= 1, "eps is %g; expected 1e-30 to 1", args.eps);
  check.require(args.group_size >= 1, "group_size is %ld; expected at least 1", args.group_size);
  if (!check.ok()) return check.status();
  check.require(channels.size % args.group_size == 0,
                "x has D = %ld channels, not a multiple of group_size = %ld", channels.size,
                args.group_size);
  check.require(groups.size == channels.size / args.group_size,
                "scales has %ld columns; expected D / group_size = %ld", groups.size,
                channels.size / args.group_size);
  return check.status();
}

template <class Act>
Status launch_for(const GroupFp8QuantizeArgs& args, Stream stream) {
  const int team_size = Portion<Act>::team_size(args.group_size, kMaxThreads);
  const Params<Act> params = {
      .x = args.x,
      .out = args.out,
      .scales = args.scales,
      .tokens = args.x.shape[0],
      .group_size = args.group_size,
      .groups = args.scales.shape[1],
      .team_size = team_size,
      .eps = args.eps,
      .scale_ue8m0 = args.scale_ue8m0,
  };
  return launch(quantize_by_group<Act>, team_per_row(args.scales.element_count(), team_size),
                stream, params);
}

}  // namespace

Status group_fp8_quantize(const GroupFp8QuantizeArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  if (args.x.element_count() == 0) return {};
  return with_act_type(args.x.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
