#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"
#include "reference/scalars.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMropeAxes = 3;

constexpr const char* kDefinition =
    R"(For i < R/2, pair i of a head is its elements (i, i + R/2) if `is_neox` (the default), and
(2i, 2i + 1) otherwise. With c = `cos_sin_cache[p, i]` and s = `cos_sin_cache[p, R/2 + i]`:

    (a, b) becomes (a * c - b * s, b * c + a * s)

The table is data, so c^2 + s^2 need not be 1. Plain RoPE has `positions` [T], and p =
`positions[t]`. M-RoPE has `positions` [3, T] and `mrope_section` (n0, n1, n2), and p =
`positions[axis, t]`. The first n0 pairs use axis 0, the next n1 axis 1, and the rest axis 2. With
`mrope_interleaved`, pair i uses axis j = i mod 3 while i < 3 * nj, and otherwise axis 0.

A NaN in a, b, c or s makes both results NaN, and an infinity leaves the pair unspecified.

A token owns its rows of `q` and `k`. Elements from R on follow `unrotated`. Table entries that no
token selects are dead.

Invalid: R odd, zero or above D; [3, T] positions without sections, or the reverse;
`mrope_interleaved` without sections. Preconditions: positions lie in [0, P), and sections are not
negative and sum to R/2.)";

Schema schema() {
  return {.name = "rope",
          .summary = "Rotates query and key heads in place by their token's position.",
          .definition = kDefinition,
          .axes = {{"T", "token", AxisRole::kRequest},
                   {"H", "head"},
                   {"Hkv", "key head"},
                   {"D", "channel"},
                   {"P", "position", AxisRole::kPool},
                   {"R", "table column"}},
          .parameters = {in("positions", kI64, {"T"}).any_shape().as(Role::kIndex, {"P"}),
                         inout("q", kAct, {"T", "H", "D"}),
                         inout("k", kAct, {"T", "Hkv", "D"}).optional(),
                         in("cos_sin_cache", kAct | kF32, {"P", "R"}),
                         scalar("is_neox", Kind::kFlag).optional(),
                         scalar("mrope_interleaved", Kind::kFlag).optional(),
                         in("mrope_section", kI32, {"3"}).optional()},
          .conventions = {{"unrotated",
                           {"untouched", "rewritten"},
                           "Elements from R on keep their bits; or are loaded and stored again, "
                           "and keep their values."}}};
}

std::string rejection(const BoundCall& call) {
  const std::int64_t rotated = call.size("R");
  if (rotated < 2 || rotated % 2 != 0 || rotated > call.size("D")) {
    return fmt::format("cos_sin_cache has {} columns, not an even number from 2 to D", rotated);
  }
  const Shape& shape = call->tensor("positions").shape();
  if (call->has("mrope_section")) {
    return shape == Shape{kMropeAxes, call.size("T")} ? "" : "positions is not [3, T]";
  }
  if (scalar_or(call.call(), "mrope_interleaved", false))
    return "mrope_interleaved needs mrope_section";
  return shape == Shape{call.size("T")} ? "" : "positions is not [T]";
}

std::string precondition(const BoundCall& call) {
  const Row positions = reals_of(call->tensor("positions"));
  if ((positions < 0 || positions >= call.size("P")).any()) return "a position is outside [0, P)";
  if (!call->has("mrope_section")) return {};
  const Row sections = reals_of(call->tensor("mrope_section"));
  const bool holds = (sections >= 0).all() && 2 * sections.sum() == call.size("R");
  return holds ? "" : "mrope_section does not divide the R/2 pairs";
}

struct Angles {
  Row cos;
  Row sin;
};

std::int64_t axis_of(std::int64_t pair, const Codes& sections, bool interleaved) {
  if (interleaved) return pair < kMropeAxes * sections[pair % kMropeAxes] ? pair % kMropeAxes : 0;
  return (pair >= sections[0] ? 1 : 0) + (pair >= sections[0] + sections[1] ? 1 : 0);
}

Angles angles_of(Request& request) {
  const std::int64_t pairs = request.size("R") / 2;
  const Part table = request["cos_sin_cache"];
  const Part positions = request.whole("positions");
  if (!request.has("mrope_section")) {
    const Row entries = table[positions[request.index()].locate()[0]].row();
    return {entries.head(pairs), entries.tail(pairs)};
  }
  const Codes sections = request["mrope_section"].codes();
  const bool interleaved = scalar_or(request.call(), "mrope_interleaved", false);
  Angles angles{Row(pairs), Row(pairs)};
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const std::int64_t axis = axis_of(pair, sections, interleaved);
    const Part entries = table[positions[axis][request.index()].locate()[0]];
    angles.cos[pair] = entries[pair].real();
    angles.sin[pair] = entries[pairs + pair].real();
  }
  return angles;
}

// One of a pair's results: a * c + b * s.
std::pair<double, double> turned(double a, double c, double b, double s, const Rounding& rounding) {
  const double terms = std::abs(a * c) + std::abs(b * s);
  const double factors = std::abs(a) + std::abs(b) + std::abs(c) + std::abs(s);
  const double error = rounding.after(3) * terms + rounding.underflow * (3 + factors);
  const bool infinite = std::isinf(a) || std::isinf(b) || std::isinf(c) || std::isinf(s);
  // The table, too, may be converted to the kernel's precision.
  const double largest = std::max({terms + error, std::abs(c), std::abs(s)});
  if (infinite || largest > rounding.largest) return {0, kInfinity};
  return {a * c + b * s, error};
}

void rotate_heads(Request& request, const Part& heads, std::int64_t count, const Angles& angles) {
  const std::int64_t pairs = angles.cos.size();
  const bool neox = scalar_or(request.call(), "is_neox", true);
  const Rounding rounding = request.intermediate();
  Row value(2 * pairs);
  Row error(2 * pairs);
  for (std::int64_t head = 0; head < count; ++head) {
    const Part rotated = heads[head].slice(0, 2 * pairs);
    const Row x = rotated.row();
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int64_t a = neox ? pair : 2 * pair;
      const std::int64_t b = neox ? pairs + pair : 2 * pair + 1;
      const double c = angles.cos[pair];
      const double s = angles.sin[pair];
      std::tie(value[a], error[a]) = turned(x[a], c, x[b], -s, rounding);
      std::tie(value[b], error[b]) = turned(x[b], c, x[a], s, rounding);
    }
    rotated.expect(value, error);
    if (request.convention("unrotated") == "untouched") continue;
    const Part rest = heads[head].slice(2 * pairs, request.size("D") - 2 * pairs);
    rest.expect_codes(rest.codes(), Fates::Match::kValue);
  }
}

void reference(Request& request) {
  const Angles angles = angles_of(request);
  rotate_heads(request, request["q"], request.size("H"), angles);
  if (request.has("k")) rotate_heads(request, request["k"], request.size("Hkv"), angles);
}

void draw_sections(Draw& draw, std::int64_t pairs) {
  Random& random = draw.random();
  std::vector<std::int64_t> sections{random.between(0, pairs), 0, 0};
  if (random.one_in(2)) sections[0] = pairs / 3;
  sections[1] = random.between(0, pairs - sections[0]);
  sections[2] = pairs - sections[0] - sections[1];
  random.shuffle(sections);
  if (const Pin* spatial = draw.pin("spatial pairs")) {
    sections = {pairs - 2 * spatial->number, spatial->number, spatial->number};
  }
  draw.values("mrope_section", [next = sections.begin()]() mutable { return *next++; });
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t pairs = draw.size("pairs", 1, 140);
  draw.set_size("R", 2 * pairs);
  draw.set_size("D", 2 * pairs + (draw.chance("unrotated") ? draw.size("unrotated", 1, 512) : 0));
  draw.size("H", 1, 130);
  const std::int64_t tokens = draw.requests(300);
  if (draw.include("k")) draw.size("Hkv", 1, 33);
  const std::int64_t table_rows = draw.length("P", 1, 4100, 256) + random.below(3);
  draw.set_size("P", table_rows);

  const bool mrope = draw.include("mrope_section", 3);
  if (mrope) draw_sections(draw, pairs);
  if (draw.include("mrope_interleaved", mrope ? 2 : 8)) {
    draw.set("mrope_interleaved", mrope && !draw.chance("sections in runs", 4));
  }
  if (draw.include("is_neox")) draw.set("is_neox", !draw.production() && draw.chance("halves", 4));
  Tensor positions =
      Tensor::zeros(DType::kInt64, mrope ? Shape{kMropeAxes, tokens} : Shape{tokens});
  fill(positions, [&] { return random.below(table_rows); });
  draw.set("positions", std::move(positions));

  const int fills = draw.chance("any magnitude", 12) ? kAllFills : kModerateFills;
  for (const char* name : {"q", "k"}) draw.data(name, 1, fills);
  if (draw.chance("any table", 3)) return draw.data("cos_sin_cache", 1, fills);
  draw.values("cos_sin_cache", [&] { return random.uniform(-1, 1); });
}

Production model(const char* name, std::int64_t tokens, std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"k", 1}, {"P", 32768}, {"cos_sin_cache", "float32"}});
  return {name, tokens, std::move(pins)};
}

}  // namespace

Op rope_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {
              model("Llama-3-8B", 8192, {{"pairs", 64}, {"H", 32}, {"Hkv", 8}}),
              // Pinning `is_neox` gives the argument, which a model needs only to say no.
              model("DeepSeek-V3", 4096, {{"pairs", 32}, {"H", 128}, {"Hkv", 1}, {"is_neox", 1}}),
              model("Qwen3-VL", 8192,
                    {{"pairs", 64},
                     {"H", 32},
                     {"Hkv", 8},
                     {"mrope_section", 1},
                     {"spatial pairs", 20},
                     {"mrope_interleaved", 1}})}};
}

}  // namespace tightlane
