#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "reference/math/attention.h"
#include "reference/math/attention_draws.h"
#include "reference/math/lse.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(An entry n of `indices` names slot n mod S of page n / S, or is a hole if it matches
`pad_slot`. Holes may be anywhere. A slot holds a vector c of 576 elements, either plainly or packed
into 656 bytes, little-endian:

| Bytes | Content | Decoded |
|---|---|---|
| 0 to 511 | 512 e4m3fn codes | c[d] = code[d] * scale[d / 128] |
| 512 to 527 | 4 float32 scales | |
| 528 to 655 | 64 bfloat16 rotary values | c[512 + d] |

Each head of a token sees the token's entries that are not holes, with the score
`sm_scale * dot(q, c)` and the first 512 elements of c as the value. A slot that is listed twice
counts twice. There is no mask and no sink. H is the head count of `q`, and every head is written. A
kernel may round the scales, and then c, to bfloat16.

**Ownership.** Tokens may share slots. A slot that a token does not list is dead for it, page 0
included. A padded token is a row of holes.

**Invalid input.** The cache's last axis does not fit its dtype. `sm_scale` is not finite and above 0.

**Preconditions.** Each entry is a hole or below P * S.)";

constexpr std::int64_t kLatent = 512;
constexpr std::int64_t kRotary = 64;
constexpr std::int64_t kWidth = kLatent + kRotary;
constexpr std::int64_t kGroup = 128;
constexpr std::int64_t kGroups = kLatent / kGroup;
constexpr std::int64_t kScalesAt = kLatent;
constexpr std::int64_t kRotaryAt = kScalesAt + 4 * kGroups;
constexpr std::int64_t kPackedBytes = kRotaryAt + 2 * kRotary;

Schema schema() {
  return {
      .name = "sparse_mla_decode",
      .summary = "Attends from each token to its own list of cached latent vectors.",
      .definition = std::string(kDefinition) + kSoftmaxRowDefinition,
      .axes = {{"T", "token", AxisRole::kRequest},
               {.name = "P", .noun = "page", .role = AxisRole::kPool, .holds_pages = true},
               {"S", "page entry"},
               {"W", "slot element"},
               {"H", "head"},
               {.name = "K", .noun = "list entry", .may_be_empty = true}},
      .parameters = {in("q", kAct, {"T", "H", "576"}), in("kv_cache", kAct | kU8, {"P", "S", "W"}),
                     in("indices", kI32, {"T", "K"}).as(Role::kSlots, {"P", "S"}),
                     scalar("sm_scale", Kind::kReal), out("out", kAct, {"T", "H", "512"}),
                     out("lse", kF32, {"T", "H"}).optional()},
      .conventions = {
          {"pad_slot", {"negative", "minus_one"}, "A hole is anything below 0, or exactly -1."},
          {"kv_scale_format",
           {"arbitrary", "pow2"},
           "A packed slot's scales are any numbers, or powers of two."},
          lse_base_convention(),
          lse_by_request_convention(),
          lse_empty_convention({"neg_inf", "pos_inf", "neg_1e30"})}};
}

bool is_packed(const Tensor& cache) { return cache.dtype() == DType::kUInt8; }

const std::byte* packed_slot(const Tensor& cache, std::int64_t slot) {
  return cache.bytes().data() + slot * kPackedBytes;
}

double scale_of(const std::byte* slot, std::int64_t group) {
  return decode(DType::kFloat32, load_code(DType::kFloat32, slot + kScalesAt, group));
}

std::string rejection(const BoundCall& call) {
  const std::int64_t due = is_packed(call->tensor("kv_cache")) ? kPackedBytes : kWidth;
  if (call.size("W") != due) {
    return fmt::format("a slot of kv_cache has {} elements, not {}", call.size("W"), due);
  }
  const std::string scale = broken_attention_scales(call, {"sm_scale"});
  return scale.empty() ? broken_lse_shape(call) : scale;
}

std::string precondition(const BoundCall& call) {
  const Tensor& indices = call->tensor("indices");
  const Tensor& cache = call->tensor("kv_cache");
  const std::string_view pad_slot = call.convention("pad_slot");
  const bool needs_powers = is_packed(cache) && call.convention("kv_scale_format") == "pow2";
  const std::int64_t slots = call.size("P") * call.size("S");
  for (std::int64_t entry = 0; entry < indices.size(); ++entry) {
    const std::int64_t slot = indices.code(entry);
    if (is_padding(pad_slot, slot)) continue;
    if (slot < 0 || slot >= slots) {
      return fmt::format("entry {} of indices is {}, not one of the {} slots", entry, slot, slots);
    }
    for (std::int64_t group = 0; needs_powers && group < kGroups; ++group) {
      const double scale = scale_of(packed_slot(cache, slot), group);
      int exponent = 0;
      if (std::isnan(scale) || std::frexp(scale, &exponent) == 0.5) continue;
      return fmt::format("slot {} of kv_cache has the scale {}, no power of two", slot, scale);
    }
  }
  return {};
}

// The error is that of the roundings themselves. Their worst case would hide most faults.
void unpack(const std::byte* slot, Operand& keys, std::int64_t row) {
  const Format& bfloat16 = format_of(DType::kBFloat16);
  double* values = &keys.value(row, 0);
  load_reals(DType::kE4m3fn, slot, kLatent, values);
  load_reals(DType::kBFloat16, slot + kRotaryAt, kRotary, values + kLatent);
  for (std::int64_t group = 0; group < kGroups; ++group) {
    const double scale = scale_of(slot, group);
    const double narrow_scale = round_to(bfloat16, scale);
    for (std::int64_t channel = group * kGroup; channel < (group + 1) * kGroup; ++channel) {
      const double exact = values[channel] * scale;
      const double coarse = values[channel] * narrow_scale;
      const double error =
          std::max({std::abs(round_to(bfloat16, exact) - exact), std::abs(coarse - exact),
                    std::abs(round_to(bfloat16, coarse) - exact)});
      const bool overflows = std::isinf(narrow_scale) || std::isinf(error);
      values[channel] = overflows ? kInfinity : exact;
      keys.error(row, channel) = error;
    }
  }
}

Selection listed_slots(Request& token) {
  const Part indices = token["indices"];
  const Codes entries = indices.locate();
  Selection slots;
  for (const std::int64_t entry : entries) {
    if (entry >= 0) slots.push_back(entry);
  }
  // Where the holes are changes the order of a kernel's sums, so the list is then a cause too.
  if (std::ssize(slots) < entries.size()) indices.codes();
  return slots;
}

void reference(Request& token) {
  const Selection slots = listed_slots(token);
  const Tensor& cache = token.call().tensor("kv_cache");
  const Part pool = token.whole("kv_cache");
  const std::int64_t page_size = token.size("S");
  const std::int64_t count = std::ssize(slots);
  Operand keys{Table(count, kWidth), Table::Zero(is_packed(cache) ? count : 0, kWidth)};
  for (std::int64_t row = 0; row < count; ++row) {
    const Row stored = pool[slots[row] / page_size][slots[row] % page_size].row();
    if (is_packed(cache)) {
      unpack(packed_slot(cache, slots[row]), keys, row);
    } else {
      keys.value.row(row) = stored;
    }
  }
  if ((keys.error == 0).all()) keys.error = {};
  std::vector<QueryRow> rows;
  rows.reserve(token.size("H"));
  for (std::int64_t head = 0; head < token.size("H"); ++head) rows.push_back({0, head, 0, count});
  expect_attention(token, latent_context(std::move(keys), kLatent), rows,
                   {.scale = token.call().real("sm_scale")});
}

// Slots from `plain` on are landmarks, each listed at one edge of a row. The others fill the rest.
void draw_indices(Draw& draw, std::int64_t tokens, std::int64_t entries, const Selection& slots,
                  std::int64_t plain) {
  Random& random = draw.random();
  Tensor& indices = *draw.tensor("indices");
  const bool has_any_hole =
      draw.convention("pad_slot") == "negative" && draw.chance("odd holes", 4);
  for (std::int64_t token = 0; token < tokens; ++token) {
    const bool is_model = draw.production();
    const double hole_share = is_model ? 0 : random.pick({0.0, 0.0, 0.0, 0.1, 0.5, 0.9});
    // A short context leaves holes at the end, and a run of them may be whole tiles or splits.
    std::int64_t run_begin = beside_boundary(random, entries, 1);
    std::int64_t run_end = random.one_in(2) ? entries : beside_boundary(random, entries, 1);
    if (!is_model && random.one_in(4)) run_begin = 0;
    if (!random.one_in(is_model ? 8 : 2)) run_end = 0;
    Selection row(entries);
    const std::int64_t first = random.below(plain);
    for (std::int64_t entry = 0; entry < entries; ++entry) row[entry] = (first + entry) % plain;
    for (std::int64_t mark = plain; mark < std::ssize(slots) && entries > 0; ++mark) {
      row[random.pick({std::int64_t{0}, entries - 1, beside_boundary(random, entries - 1, 1),
                       beside_boundary(random, entries - 1, 1)})] = mark;
    }
    for (std::int64_t entry = 0; entry < entries; ++entry) {
      const bool is_hole = (entry >= run_begin && entry < run_end) || random.uniform() < hole_share;
      const Code hole = has_any_hole ? random.pick<Code>({-1, -2, -65, INT32_MIN}) : -1;
      indices.set_code(token * entries + entry, is_hole ? hole : slots[row[entry]]);
    }
  }
}

// Packs the e4m3 vectors of `codes`, over and over if the cache has more slots.
void pack(Draw& draw, const Tensor& codes, Tensor& cache) {
  Random& random = draw.random();
  const bool is_free = draw.convention("kv_scale_format") == "arbitrary";
  // A code times four bits of scale is a bfloat16, which leaves a kernel nothing to round.
  const bool has_all_bits = is_free && draw.chance("arbitrary scales", 4);
  const bool has_four_bits = is_free && draw.chance("short scales");
  const std::int64_t distinct = codes.size() / kWidth;
  std::byte* const first = cache.mutable_bytes().data();
  for (std::int64_t slot = 0; slot < cache.size() / kPackedBytes; ++slot) {
    std::byte* const bytes = first + slot * kPackedBytes;
    std::memcpy(bytes, &codes.bytes()[slot % distinct * kWidth], kLatent);
    for (std::int64_t group = 0; group < kGroups; ++group) {
      double scale = random.pick({0.5, 1.0, 2.0}) / kStoredE4m3Size;
      if (has_all_bits) {
        scale *= random.uniform(0.5, 1);
      } else if (has_four_bits) {
        scale *= static_cast<double>(random.between(8, 15)) / 16;
      }
      store_reals(DType::kFloat32, bytes + kScalesAt + 4 * group, 1, &scale);
    }
    Eigen::Array<double, 1, kRotary> rotary;
    load_reals(DType::kE4m3fn, &codes.bytes()[slot % distinct * kWidth + kLatent], kRotary,
               rotary.data());
    rotary /= kStoredE4m3Size;
    store_reals(DType::kBFloat16, bytes + kRotaryAt, kRotary, rotary.data());
  }
}

void draw_cache(Draw& draw, std::int64_t slots, const Selection& landmarks) {
  constexpr std::int64_t kMostDistinctSlots = 4099;
  const bool is_plain = draw.chance("plain cache", 3);
  draw.set_type("kv_cache", is_plain ? draw.act() : DType::kUInt8);
  draw.set_size("W", is_plain ? kWidth : kPackedBytes);
  const double scale = draw_sm_scale(draw, kWidth);
  Tensor& cache = *draw.tensor("kv_cache");
  Tensor& queries = *draw.tensor("q");
  if (is_plain) return draw_attention_data(draw, queries, cache, cache, scale, landmarks);
  Tensor codes = Tensor::zeros(DType::kE4m3fn, {std::min(slots, kMostDistinctSlots), 1, kWidth});
  draw_attention_data(draw, queries, codes, codes, scale / kStoredE4m3Size, landmarks);
  pack(draw, codes, cache);
}

// Every slot and head is hundreds of channels, so a case has few of each.
void draw(Draw& draw) {
  Random& random = draw.random();
  const bool has_many_heads = draw.chance("many heads", 40);
  Context context = draw_context(draw, 70, 128);
  if (!draw.production() && !context.is_long && (has_many_heads || !random.one_in(6))) {
    context.length = random.one_in(32) ? 0 : (context.length - 1) % 9 + 1;
  }
  context.length = draw.constant("K", context.length);
  if (has_many_heads && !context.is_long) {
    draw.constant("H", random.pick({17, 17, 31, 32, 33, 64, 65, 128}));
  } else {
    draw.size("H", 1, draw.chance("a tile of heads", 8) ? 17 : 3);
  }
  const bool is_light = !has_many_heads && context.length <= 9;
  const std::int64_t tokens = draw.requests(is_light && draw.chance("more tokens", 4) ? 5 : 2);
  if (draw.convention("lse_layout") == "BHQ") {
    const std::int64_t rows = std::gcd(tokens, random.between(1, 4));
    set_lse_shape(draw, tokens / rows, rows);
  }

  const std::int64_t marks = draw.production() ? 0 : random.between(1, 3);
  const std::int64_t plain =
      draw.production() ? 2 * tokens * context.length
                        : random.between(1, std::min<std::int64_t>(context.length + 1, 24));
  const std::int64_t page_size = draw.size("S", 1, draw.chance("large pages", 8) ? 64 : 5);
  const std::int64_t pages = (draw.pool_size(plain + marks) + page_size - 1) / page_size;
  draw.set_size("P", pages);
  Selection slots = positions(0, pages * page_size);
  random.shuffle(slots);
  slots.resize(plain + marks);
  draw_indices(draw, tokens, context.length, slots, plain);
  draw_cache(draw, pages * page_size, {slots.begin() + plain, slots.end()});
}

Production model(std::string name, std::int64_t tokens, std::int64_t heads, const char* cache) {
  return {
      std::move(name),
      tokens,
      {{"H", heads}, {"context", 2048}, {"S", 64}, {"own sm_scale", 1}, {"lse", 1}, {cache, 1}}};
}

}  // namespace

Op sparse_mla_decode_op() {
  return {.schema = schema(),
          .arrange = arrange_lse,
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {model("DeepSeek V3.2", 32, 128, "packed cache"),
                         model("GLM-5, 64 gathered heads", 32, 64, "arbitrary scales"),
                         model("GLM-5, 16 heads, bfloat16", 64, 16, "plain cache")}};
}

}  // namespace tightlane
