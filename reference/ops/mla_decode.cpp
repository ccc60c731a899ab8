#include <fmt/core.h>

#include <algorithm>

#include "reference/math/lse.h"
#include "reference/math/paged_rows.h"
#include "reference/math/paging_draws.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(This is `paged_attention` with one KV head, no window, cap or sink, and `qo_indptr` as its
offsets. A cached vector times `kv_scale` is the key, and its first Dv elements are the value, so the
rotary elements after them affect only scores. `max_seqlen_q` is for planning and changes no value.

A call gives its pages in one of two forms, with the same result: `block_table` and `seq_lens`; or
CSR, where request b has the n pages of `kv_indices` from `kv_indptr[b]` to `kv_indptr[b + 1]`, and
its length is (n - 1) * S + `kv_last_page_lens[b]`, or 0 if n is 0.

**Ownership.** As `paged_attention`. Entries of `kv_indices` past the last request's are dead, and so
is `kv_last_page_lens[b]` if n is 0.

**Invalid input.** Both page forms, neither, or part of one. Dv is above D. `max_seqlen_q` is
negative. A scale is not finite and above 0, or is not 1 for a tensor that is not e4m3fn.

**Preconditions.** As `paged_attention`. `kv_indptr` starts at 0, never decreases and ends within N.
A last page holds from 1 to S positions. No request has more than `max_seqlen_q` rows.)";

constexpr std::array kTableForm{"block_table", "seq_lens"};
constexpr std::array kCsrForm{"kv_indptr", "kv_indices", "kv_last_page_lens"};

Schema schema() {
  return {
      .name = "mla_decode",
      .summary = "Attends from every head to one cached latent vector a position.",
      .definition = std::string(kDefinition) + kSoftmaxRowDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"T", "token", AxisRole::kToken},
               {.name = "P", .noun = "page", .role = AxisRole::kPool, .holds_pages = true},
               {"S", "page entry"},
               {"M", "table entry", AxisRole::kCapacity},
               {"N", "list entry", AxisRole::kCapacity},
               {"H", "head"},
               {"D", "channel"},
               {"Dv", "value channel"}},
      .parameters = {in("q", kActOrE4m3, {"T", "H", "D"}),
                     in("kv_cache", kActOrE4m3, {"P", "S", "D"}),
                     in("qo_indptr", kI32, {"B+1"}).as(Role::kOffsets, {"T"}),
                     scalar("max_seqlen_q", Kind::kInteger),
                     in("block_table", kI32, {"B", "M"}).as(Role::kIndex, {"P"}).optional(),
                     in("seq_lens", kI32, {"B"}).as(Role::kLengths, {}).optional(),
                     in("kv_indptr", kI32, {"B+1"}).as(Role::kRanges, {"N"}).optional(),
                     in("kv_indices", kI32, {"N"}).as(Role::kIndex, {"P"}).optional(),
                     in("kv_last_page_lens", kI32, {"B"}).optional(),
                     scalar("sm_scale", Kind::kReal), scalar("q_scale", Kind::kReal).optional(),
                     scalar("kv_scale", Kind::kReal).optional(),
                     scalar("causal", Kind::kFlag).optional(), out("out", kAct, {"T", "H", "Dv"}),
                     out("lse", kF32, {"T", "H"}).optional()},
      .conventions = {{"page_form",
                       {"block_table", "csr"},
                       "The form in which the kernel is given its pages. One that names the "
                       "arguments of both forms is given either."},
                      query_padding_convention(),
                      pad_tail_convention(),
                      pad_page_convention(),
                      short_requests_convention(),
                      lse_base_convention(),
                      lse_by_request_convention(),
                      lse_empty_convention({"neg_inf", "pos_inf", "neg_5e4"})}};
}

std::string rejection(const BoundCall& call) {
  const auto is_given = [&](const char* name) { return call->has(name); };
  const bool is_table =
      std::ranges::all_of(kTableForm, is_given) && std::ranges::none_of(kCsrForm, is_given);
  const bool is_csr =
      std::ranges::all_of(kCsrForm, is_given) && std::ranges::none_of(kTableForm, is_given);
  if (!is_table && !is_csr) {
    return "give either block_table and seq_lens, or kv_indptr, kv_indices and kv_last_page_lens";
  }
  if (call.size("Dv") > call.size("D")) {
    return fmt::format("out has {} channels, but q only {}", call.size("Dv"), call.size("D"));
  }
  if (call->integer("max_seqlen_q") < 0) return "max_seqlen_q is negative";
  for (const std::string& broken :
       {broken_attention_scales(call, {"sm_scale"}), broken_descale(call, "q_scale", "q"),
        broken_descale(call, "kv_scale", "kv_cache")}) {
    if (!broken.empty()) return broken;
  }
  return broken_lse_shape(call);
}

std::string precondition(const BoundCall& call) {
  const std::int64_t most = call->integer("max_seqlen_q");
  const bool is_uniform = call.convention("lse_layout") == "BHQ" && call->has("lse");
  for (const Lane& lane : Batch(call).lanes) {
    if (lane.tokens > most || (is_uniform && lane.tokens != call.size("Q"))) {
      return fmt::format("request {} has {} rows, which {} does not allow", lane.request,
                         lane.tokens, lane.tokens > most ? "max_seqlen_q" : "lse");
    }
  }
  return broken_paging(call);
}

void reference(Request& request) {
  if (is_unwritten_tail(request)) return;
  const Call& call = request.call();
  const Pages pages(request);
  const Scoring scoring{.scale = call.real("sm_scale") * descale_of(call, "q_scale"),
                        .key_scale = descale_of(call, "kv_scale")};
  expect_attention(request,
                   latent_context(dequantised(request, pages.gather("kv_cache"), scoring.key_scale),
                                  request.size("Dv")),
                   paged_rows(request, pages, 0, request.size("H")), scoring);
}

bool draw_csr_form(Draw& draw) {
  const auto takes = [&](const char* name) { return draw.takes(name); };
  const bool takes_table = std::ranges::all_of(kTableForm, takes);
  const bool takes_csr = std::ranges::all_of(kCsrForm, takes);
  const bool usual = draw.convention("page_form") == "csr";
  const bool is_csr =
      takes_table && takes_csr ? usual != draw.chance("other page form", 3) : takes_csr;
  for (const char* name : kTableForm) draw.set_included(name, !is_csr);
  for (const char* name : kCsrForm) draw.set_included(name, is_csr);
  return is_csr;
}

void draw(Draw& draw) {
  // Most kernels take only the models' widths.
  const bool has_model_widths = draw.production() || draw.chance("model widths", 24);
  const Context context = draw_context(draw, 80, has_model_widths ? 32 : 24);
  const bool is_heavy = has_model_widths || context.is_long;
  const std::int64_t width = has_model_widths ? draw.constant("D", 576) : draw.size("D", 1, 140);
  const std::int64_t rotary = has_model_widths ? 64 : draw.random().below(width);
  draw.constant("Dv", width - rotary);
  draw.size("H", 1, is_heavy ? 17 : 130);
  const std::int64_t rows = draw.length("rows", 1, is_heavy ? 4 : 9, 9);
  const std::int64_t requests = draw_paged_requests(draw, is_heavy);
  const Selection landmarks = draw_paging(
      draw, "qo_indptr",
      {.context = context, .requests = requests, .rows = rows, .is_csr = draw_csr_form(draw)});
  draw.set("max_seqlen_q", rows + (draw.chance("spare rows", 4) ? draw.random().below(20) : 0));

  draw_paged_types(draw, "kv_cache");
  double scale = draw_sm_scale(draw, width);
  scale *= draw_descale(draw, "q_scale", "q");
  scale *= draw_descale(draw, "kv_scale", "kv_cache");
  Tensor& cache = *draw.tensor("kv_cache");
  draw_attention_data(draw, *draw.tensor("q"), cache, cache, scale, landmarks);
}

Production deepseek(std::string name, std::int64_t requests, std::vector<Pin> pins) {
  pins.insert(pins.end(), {{"own sm_scale", 1}, {"lse", 1}});
  return {std::move(name), requests, std::move(pins)};
}

}  // namespace

Op mla_decode_op() {
  return {.schema = schema(),
          .arrange = arrange_lse,
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .handles_padding = true,
          .draw = draw,
          .production = {
              deepseek("DeepSeek V3, 128 heads", 24,
                       {{"H", 128}, {"rows", 1}, {"context", 4096}, {"S", 64}}),
              deepseek("DeepSeek V3, 16 heads", 32,
                       {{"H", 16}, {"rows", 1}, {"context", 4096}, {"S", 64}}),
              deepseek("DeepSeek V3, 16 heads, 4 rows, e4m3fn", 16,
                       {{"H", 16}, {"rows", 4}, {"context", 4096}, {"S", 1}, {"fp8 cache", 1}})}};
}

}  // namespace tightlane
