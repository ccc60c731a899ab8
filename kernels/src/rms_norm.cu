#include "tightlane/kernels/rms_norm.h"

#include "team.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kMaxThreads = 512;

template <class Act>
struct Params {
  Rows<const Act, 1> x;
  const Act* weight;
  float eps;
  float weight_offset;
  Rows<Act, 1> residual;
  Rows<Act, 1> out;
  int64_t tokens;
  int64_t channels;
  Divisor team_size;
};

// x + residual
template <class Act>
TIGHTLANE_DEVICE auto load_sums(const Params<Act>& params, int64_t token, Portion<Act> portion) {
  typename Portion<Act>::Values sums = {};
  const auto x = portion.load(params.x.row(token));
  if (params.residual.data == nullptr) {
    portion.for_each([&](int v, int e) { sums[v][e] = to_float(x[v][e]); });
  } else {
    const auto residual = portion.load(params.residual.row(token));
    portion.for_each(
        [&](int v, int e) { sums[v][e] = to_float(x[v][e]) + to_float(residual[v][e]); });
  }
  return sums;
}

// Split:     a team takes a token. Each thread keeps its first portion in registers, which is all
//            of a model's row; it reads any further portions once in each of two passes.
// Invariant: an element has one thread, which writes it only after its last read. The team's size
//            depends on D alone.
// Reason:    `out` may then be `x`, the norm sees the sum before it is rounded into `residual`, and
//            a row's bits do not depend on its batch.
template <class Act>
__global__ void __launch_bounds__(kMaxThreads) rms_norm_by_token(const Params<Act> params) {
  const auto team_size = static_cast<int>(params.team_size.value());
  const Division place = params.team_size.divide(thread_in_grid());
  const int64_t token = place.quotient;
  const auto kept =
      Portion<Act>::of(place.remainder, team_size, 0, token < params.tokens ? params.channels : 0);

  float squares = 0;
  const auto add_squares = [&](Portion<Act> portion) {
    const auto sums = load_sums(params, token, portion);
    portion.for_each([&](int v, int e) { squares = gpu::fma(sums[v][e], sums[v][e], squares); });
    return sums;
  };
  for (auto portion = kept.next(); !portion.empty(); portion = portion.next()) add_squares(portion);
  auto values = add_squares(kept);
  squares = team_reduce(squares, 0.0f, [](float a, float b) { return a + b; }, team_size);
  const float scale = fast_rsqrt(divide(squares, static_cast<float>(params.channels)) + params.eps);

  for (auto portion = kept; !portion.empty(); portion = portion.next()) {
    if (portion.first != kept.first) values = load_sums(params, token, portion);
    const auto weight = portion.load(params.weight);
    if (params.residual.data != nullptr) portion.store(params.residual.row(token), values);
    portion.for_each([&](int v, int e) {
      values[v][e] = values[v][e] * scale * (params.weight_offset + to_float(weight[v][e]));
    });
    portion.store(params.out.row(token), values);
  }
}

Status validate(const RmsNormArgs& args) {
  Validator check;
  Axis tokens{"T"}, channels{"D"};
  const DTypes act(args.x.dtype, "x");
  check.tensor("x", args.x, kActTypes, {&tokens, &channels});
  check.tensor("weight", args.weight, act, {&channels});
  check.tensor("residual", args.residual, act, {&tokens, &channels});
  check.tensor("out", args.out, act, {&tokens, &channels});
  check.at_least_one(channels);
  check.require(args.eps > 0 && args.eps < kInfinity, "eps is %g; expected finite and above 0",
                args.eps);
  check.require(args.weight_offset == 0 || args.weight_offset == 1,
                "weight_offset is %g; expected 0 or 1", args.weight_offset);
  return check.status();
}

template <class Act>
Status launch_for(const RmsNormArgs& args, Stream stream) {
  const int team_size = Portion<Act>::team_size(args.x.shape[1], kMaxThreads);
  const Params<Act> params = {
      .x = args.x,
      .weight = args.weight.as<const Act>(),
      .eps = args.eps,
      .weight_offset = args.weight_offset,
      .residual = args.residual,
      .out = args.out,
      .tokens = args.x.shape[0],
      .channels = args.x.shape[1],
      .team_size = team_size,
  };
  return launch(rms_norm_by_token<Act>, team_per_row(params.tokens, team_size), stream, params);
}

}  // namespace

Status rms_norm(const RmsNormArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.x.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
