#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition = R"(
Let n = `num_reqs`, B = `num_reqs_padded`, N = `num_tokens_padded`, T = `query_len` and
m = `query_start_loc[n]`. `num_reqs_out` becomes B'.

| `query_padding` | B' | `query_start_loc[j]` for n < j <= B' | Requires |
|---|---|---|---|
| `collapsed` | B | m | |
| `uniform` | B | m + (j - n) T | T >= 1 and m + (B - n) T = N |
| `dummy_request` | n + 1 | N | B = n |

`slots[n..B')` and `slot_mapping[m..N)` get their sentinels. Each buffer has a length of its own.

Invalid: n < 0, B < n, N < m, given offsets that do not start at 0 or that decrease, an unmet
requirement, and a buffer that is too short.
)";

Schema schema() {
  Convention pad_slot = pad_slot_convention();
  Convention pad_token_slot = pad_slot_convention("pad_token_slot");
  Convention query_padding = query_padding_convention();
  // A kernel that pads must say with what, and in which one form.
  std::erase(pad_slot.values, "none");
  std::erase(pad_token_slot.values, "none");
  std::erase(query_padding.values, "any");
  return {.name = "pad_batch",
          .summary = "Extends a batch's metadata to the fixed sizes of a captured graph.",
          .definition = kDefinition,
          .on_host = true,
          .axes = {{"R", "request", AxisRole::kCapacity}, {"T", "token", AxisRole::kCapacity}},
          .parameters = {scalar("num_reqs", Kind::kInteger).as(Role::kCount, {"R"}),
                         scalar("num_reqs_padded", Kind::kInteger).as(Role::kCount, {"R"}),
                         scalar("num_tokens_padded", Kind::kInteger).as(Role::kCount, {"T"}),
                         scalar("query_len", Kind::kInteger), inout("query_start_loc", kI32, {"R"}),
                         inout("slots", kI32, {"R"}),
                         inout("slot_mapping", kI32 | kI64, {"T"}).optional(),
                         out("num_reqs_out", kI32, {"1"})},
          .conventions = {query_padding, pad_slot, pad_token_slot}};
}

struct Sizes {
  explicit Sizes(const BoundCall& call)
      : form(call.convention("query_padding")),
        real_requests(call->integer("num_reqs")),
        padded_requests(call->integer("num_reqs_padded")),
        padded_tokens(call->integer("num_tokens_padded")),
        query_len(call->integer("query_len")) {}

  std::int64_t seen_requests() const { return padded_requests + (form == "dummy_request" ? 1 : 0); }

  std::string_view form;
  std::int64_t real_requests;
  std::int64_t padded_requests;
  std::int64_t padded_tokens;
  std::int64_t query_len;
};

std::string rejection(const BoundCall& call) {
  const Sizes sizes(call);
  if (sizes.real_requests < 0) return "num_reqs is negative";
  if (sizes.padded_requests < sizes.real_requests) return "num_reqs_padded is below num_reqs";
  if (sizes.padded_requests > INT32_MAX) return "num_reqs_padded does not fit int32";
  if (sizes.form == "dummy_request" && sizes.padded_requests != sizes.real_requests) {
    return "a dummy request needs num_reqs_padded = num_reqs";
  }
  for (const auto& [name, needed] : {std::pair{"query_start_loc", sizes.seen_requests() + 1},
                                     {"slots", sizes.seen_requests()},
                                     {"slot_mapping", sizes.padded_tokens}}) {
    if (call->has(name) && call->tensor(name).size() < needed) {
      return fmt::format("{} has room for {} of {} entries", name, call->tensor(name).size(),
                         needed);
    }
  }
  if (auto broken = broken_offsets(call, "query_start_loc", sizes.real_requests); !broken.empty()) {
    return broken;
  }
  const std::int64_t real_tokens = call->tensor("query_start_loc").code(sizes.real_requests);
  if (sizes.padded_tokens < real_tokens) return "num_tokens_padded is below the real tokens";
  const __int128 added = __int128{sizes.padded_requests - sizes.real_requests} * sizes.query_len;
  if (sizes.form == "uniform" &&
      (sizes.query_len < 1 || real_tokens + added != sizes.padded_tokens)) {
    return "requests of query_len tokens do not make up num_tokens_padded";
  }
  return {};
}

std::string precondition(const BoundCall& call) {
  return call->integer("num_tokens_padded") > INT32_MAX ? "num_tokens_padded does not fit int32"
                                                        : "";
}

void reference(Request& batch) {
  const Sizes sizes(batch.bound());
  const std::int64_t real = sizes.real_requests;
  const std::int64_t added = sizes.seen_requests() - real;
  const std::int64_t real_tokens = batch["query_start_loc"].slice(0, real + 1).codes()[real];

  Codes ends =
      Codes::Constant(added, sizes.form == "collapsed" ? real_tokens : sizes.padded_tokens);
  if (sizes.form == "uniform") {
    ends = real_tokens + Codes::LinSpaced(added, 1, added) * sizes.query_len;
  }
  batch["query_start_loc"].slice(real + 1, added).expect_codes(ends);
  batch["slots"].slice(real, added).expect_code(pad_sentinel(batch.convention("pad_slot")));
  if (batch.has("slot_mapping")) {
    batch["slot_mapping"]
        .slice(real_tokens, sizes.padded_tokens - real_tokens)
        .expect_code(pad_sentinel(batch.convention("pad_token_slot")));
  }
  batch["num_reqs_out"].expect_code(sizes.seen_requests());
}

void draw(Draw& draw) {
  Random& random = draw.random();
  const std::string_view form = draw.convention("query_padding");
  const bool dummy = form == "dummy_request";
  const std::int64_t query_len = draw.size("query_len", 1, 9);
  const std::int64_t real = draw.requests(65);
  const std::int64_t padded = dummy ? real : real + draw.size("added requests", 0, 33);
  const std::int64_t seen = padded + (dummy ? 1 : 0);

  // Engines size these buffers exactly, and leave an earlier batch's entries in them.
  const auto stale = [&](const char* name, std::int64_t needed) -> Tensor* {
    draw.set_size(name == std::string_view("slot_mapping") ? "T" : "R",
                  needed + random.pick({0, 0, 0, 1, 5}));
    draw.values(name, [&] { return random.between(1, 99); });
    return draw.tensor(name);
  };
  Tensor& starts = *stale("query_start_loc", seen + 1);
  const bool ragged = draw.chance("ragged");
  std::int64_t tokens = 0;
  for (std::int64_t request = 0; request <= real; ++request) {
    if (request > 0) tokens += ragged ? random.between(0, 2 * query_len) : query_len;
    starts.set_code(request, tokens);
  }
  tokens += form == "uniform" ? (padded - real) * query_len : draw.size("added tokens", 0, 65);
  stale("slots", seen);
  stale("slot_mapping", tokens);
  draw.set("num_reqs", real);
  draw.set("num_reqs_padded", padded);
  draw.set("num_tokens_padded", tokens);
  draw.set("query_len", query_len);
}

}  // namespace

Op pad_batch_op() {
  return {
      .schema = schema(),
      .rejection = rejection,
      .precondition = precondition,
      .reference = reference,
      .draw = draw,
      .production = {
          {"a graph of 256, 8 drafts",
           249,
           {{"query_len", 8}, {"added requests", 7}, {"added tokens", 56}, {"slot_mapping", 1}}}}};
}

}  // namespace tightlane
