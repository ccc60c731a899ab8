#include <fmt/core.h>

#include <algorithm>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(Row u of `weight` is token `vocab_start` + u, and `vocab_start` is 0 if absent. With V =
`vocab_size`, an id is valid if 0 <= id < V or it is one of `markers`, the placeholders of the
modalities that the request supplies. Ids are compared in 64 bits. One outside [0, V) is first mapped
by `oov_row`. Then:

    out[n] = weight[id - vocab_start]     (a copy)   if 0 <= id < V and 0 <= id - vocab_start < U
    out[n] = +0                                      otherwise

So the outputs of all shards add up to the whole table's. A marker inside [0, V) is an ordinary id.

Token n owns `out[n]`. Rows that no id selects are dead, as are a padded table's rows from V on.

V below 1 and a negative `vocab_start` are rejected. Under `bad_id` = `reject` so is a call with an
invalid id, and the error names its position.)";

Schema schema() {
  return {
      .name = "embedding_lookup",
      .summary = "Checks a prompt's token ids and fetches their rows from a shard of the table.",
      .definition = kDefinition,
      .axes = {{"N", "token", AxisRole::kRequest},
               {"U", "table row", AxisRole::kPool},
               {.name = "M", .noun = "marker", .may_be_empty = true, .follows_batch = true},
               {"D", "channel"}},
      .parameters = {in("input_ids", kI32 | kI64, {"N"}).as(Role::kIndex, {"U"}).on_host(),
                     in("weight", kAct, {"U", "D"}), scalar("vocab_size", Kind::kInteger),
                     scalar("vocab_start", Kind::kInteger).optional(),
                     in("markers", kI64, {"M"}).on_host().optional(), out("out", kAct, {"N", "D"})},
      .conventions = {{"bad_id",
                       {"reject", "unchecked"},
                       "An invalid id rejects the call, or is treated as a marker."},
                      {"oov_row",
                       {"zero", "clamp", "first"},
                       "An id outside the vocabulary gives zeros, moves to its nearer end, or "
                       "becomes 0."}}};
}

std::int64_t vocab_start(const Call& call) {
  return call.has("vocab_start") ? call.integer("vocab_start") : 0;
}

bool is_marker(const Tensor* markers, std::int64_t id) {
  for (std::int64_t marker = 0; markers != nullptr && marker < markers->size(); ++marker) {
    if (markers->code(marker) == id) return true;
  }
  return false;
}

std::string rejection(const BoundCall& call) {
  const std::int64_t vocabulary = call->integer("vocab_size");
  if (vocabulary < 1) return "vocab_size is below 1";
  if (vocab_start(call.call()) < 0) return "vocab_start is negative";
  if (call.convention("bad_id") != "reject") return {};
  const Tensor& ids = call->tensor("input_ids");
  for (std::int64_t token = 0; token < ids.size(); ++token) {
    const std::int64_t id = ids.code(token);
    if ((id < 0 || id >= vocabulary) && !is_marker(call->find_tensor("markers"), id)) {
      return fmt::format("input_ids[{}] is {}, neither a token nor a marker", token, id);
    }
  }
  return {};
}

void reference(Request& token) {
  const std::int64_t vocabulary = token.call().integer("vocab_size");
  const std::int64_t start = vocab_start(token.call());
  std::int64_t id = token["input_ids"].integer();
  if (id < 0 || id >= vocabulary) {
    if (token.has("markers")) token["markers"].locate();  // They are what admits this id.
    const std::string_view rule = token.convention("oov_row");
    if (rule == "zero") return token["out"].expect_code(0);
    id = rule == "clamp" && id > 0 ? vocabulary - 1 : 0;
  }
  if (id < start || id - start >= token.size("U")) return token["out"].expect_code(0);
  token["out"].expect_codes(token["weight"][id - start].codes());
}

struct Vocabulary {
  std::int64_t size;
  std::int64_t start;
  std::int64_t rows;
};

// The whole table, a padded one, or a shard from the middle or past the end.
Vocabulary draw_vocabulary(Draw& draw) {
  Random& random = draw.random();
  const std::int64_t rows = draw.length("U", 0, 70, 512);
  if (const Pin* whole = draw.pin("vocab_size")) return {whole->number, 0, rows};
  std::int64_t start = 0;
  if (draw.include("vocab_start")) {
    start = random.pick<std::int64_t>({0, 1, rows, random.below(300), random.below(200000)});
    draw.set("vocab_start", start);
  }
  const auto beyond = random.pick<std::int64_t>(
      {0, 0, -1, -random.between(0, rows + 1), 1, rows, random.below(200000)});
  return {std::max<std::int64_t>(start + rows + beyond, 1), start, rows};
}

// As models and engines choose them. Cut to 32 bits, the wide ones would name a row.
std::int64_t outside_id(const Vocabulary& vocabulary, bool wide, Random& random) {
  if (wide && random.one_in(3)) {
    return random.pick<std::int64_t>({(std::int64_t{1} << 32) + vocabulary.start,
                                      vocabulary.start - (std::int64_t{1} << 32), INT64_MIN});
  }
  return random.pick<std::int64_t>({-1, -200, vocabulary.size, vocabulary.size + random.below(9),
                                    1000000 + random.below(1 << 30), INT32_MIN});
}

std::int64_t inside_id(const Vocabulary& vocabulary, Random& random) {
  const std::int64_t first = vocabulary.start;
  const std::int64_t end = first + vocabulary.rows;
  const auto edge = random.pick<std::int64_t>(
      {0, first - 1, first, end - 1, end, vocabulary.size - 1, random.below(vocabulary.size)});
  return std::clamp<std::int64_t>(random.one_in(3) ? edge : random.between(first, end), 0,
                                  vocabulary.size - 1);
}

void draw(Draw& draw) {
  Random& random = draw.random();
  draw.size("D", 1, 2100);
  const std::int64_t tokens = draw.requests(130);
  const Vocabulary vocabulary = draw_vocabulary(draw);
  draw.set("vocab_size", vocabulary.size);
  const bool wide = draw.chance("64-bit ids");
  draw.set_type("input_ids", wide ? DType::kInt64 : DType::kInt32);

  const std::int64_t count = draw.include("markers") ? random.pick({0, 1, 1, 2, 5}) : 0;
  draw.set_size("M", count);
  std::vector<std::int64_t> markers(count);
  for (std::int64_t index = 0; index < count; ++index) {
    markers[index] =
        random.one_in(8) ? inside_id(vocabulary, random) : outside_id(vocabulary, wide, random);
    draw.tensor("markers")->set_code(index, markers[index]);
  }
  const bool takes_any = draw.convention("bad_id") == "unchecked";
  const auto next_id = [&] {
    if (draw.production()) return random.below(vocabulary.rows);
    if (count > 0 && random.one_in(3)) return markers[random.below(count)];
    return takes_any && random.one_in(4) ? outside_id(vocabulary, wide, random)
                                         : inside_id(vocabulary, random);
  };
  Tensor& ids = *draw.tensor("input_ids");
  for (std::int64_t token = 0; token < tokens; ++token) ids.set_code(token, next_id());
}

Production first_shard(const std::string& name, std::int64_t vocabulary, std::int64_t width,
                       std::int64_t ranks) {
  return {fmt::format("{}, a rank of {}", name, ranks),
          8192,
          {{"vocab_size", vocabulary}, {"U", vocabulary / ranks}, {"D", width}, {"64-bit ids", 1}}};
}

}  // namespace

Op embedding_lookup_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {first_shard("Qwen3-Next", 151936, 2048, 4),
                         first_shard("Llama 3 8B", 128256, 4096, 4)}};
}

}  // namespace tightlane
