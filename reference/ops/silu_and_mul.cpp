#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(With g = `x[t, d]` and u = `x[t, D + d]`:

    out[t, d] = u * g / (1 + exp(-g))

Finite inputs never give NaN: a very negative g gives a zero, and a result beyond the dtype an
infinity. A NaN in g or u gives NaN, and an infinity leaves the element unspecified. The bound lets
a kernel round the SiLU to its intermediate precision before the product.

An output element depends on its own g and u alone. `out` does not overlap `x`.

Invalid: a last axis of `x` that is not twice that of `out`.)";

Schema schema() {
  return {.name = "silu_and_mul",
          .summary = "The SwiGLU activation: the SiLU of a row's first half, times its second.",
          .definition = kDefinition,
          .axes = {{"T", "token", AxisRole::kRequest}, {"D", "channel"}},
          .parameters = {in("x", kAct, {"T", "D+D"}), out("out", kAct, {"T", "D"})}};
}

void reference(Request& request) {
  const Row x = request["x"].row();
  const Row gate = x.head(request.size("D"));
  const Row up = x.tail(request.size("D"));
  const Rounding& rounding = request.accumulator();
  const Rounding& activated = request.intermediate();
  // Past this exponent the sigmoid is far below the underflow that the bound allows.
  const Row decay = (-gate).min(700).max(-700);
  const Row value = up * gate / (1 + decay.exp());
  // A fast exponential rounds its argument, which matters only where it dominates the sum.
  const Row relative = rounding.relative * (12 + 2 * decay.max(0)) + activated.relative;
  const Row error = relative * (1 + relative) * value.abs() +
                    (activated.underflow + rounding.underflow * gate.abs()) * up.abs() +
                    rounding.underflow * (1 + gate.abs());
  const auto specified = !gate.isInf() && !up.isInf();
  request["out"].expect(Row(specified.select(value, 0)), Row(specified.select(error, kInfinity)));
}

void draw(Draw& draw) {
  draw.size("D", 1, 20000);
  draw.requests(300);
  // Gates on both sides of 11.1 and 88.7, where the exponential overflows float16 and float32.
  const double scale = draw.chance("large gates", 3) ? std::exp2(draw.random().uniform(0, 7)) : 1;
  draw.data("x", scale, draw.chance("any magnitude", 6) ? kAllFills : kModerateFills);
}

}  // namespace

Op silu_and_mul_op() {
  return {.schema = schema(),
          .reference = reference,
          .draw = draw,
          .production = {{"Llama-3-8B", 2048, {{"D", 14336}}},
                         {"DeepSeek-V3 expert", 16384, {{"D", 2048}}},
                         {"Qwen3-30B-A3B expert", 32768, {{"D", 768}}}}};
}

}  // namespace tightlane
