#include <fmt/core.h>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(`mm_embeds` has one or more leading axes, which count as E rows in row-major order. Let p[0] < p[1]
< ... be the M tokens that `is_multimodal` marks. For j < M:

    inputs_embeds[p[j]] = row E - M + j of mm_embeds        (a copy)

That is row j if E = M. Where `length_mismatch` allows E > M, the last M rows are used.

One call serves one modality, and only the totals of a batch are compared. The old contents of the
marked rows and the first E - M rows of `mm_embeds` are dead. Rows of text are unchanged.

E < M is rejected, and so is E > M under `strict`; the error gives both. So is `mm_embeds` with
fewer than two axes or another D.)";

Schema schema() {
  return {.name = "embed_scatter",
          .summary = "Puts an encoder's rows onto the placeholder tokens of a prompt.",
          .definition = kDefinition,
          .axes = {{.name = "N", .noun = "token", .may_be_empty = true, .follows_batch = true},
                   {"D", "channel"}},
          .parameters = {in("mm_embeds", kAct, {"D"}).any_shape(),
                         in("is_multimodal", kBoolean, {"N"}).on_host(),
                         inout("inputs_embeds", kAct, {"N", "D"})},
          .conventions = {{"length_mismatch",
                           {"strict", "crop"},
                           "More encoder rows than placeholders are rejected, or the first ones "
                           "are dropped."}}};
}

std::int64_t encoder_rows(const Tensor& embeds) {
  return product(std::span(embeds.shape()).first(embeds.rank() - 1));
}

std::string rejection(const BoundCall& call) {
  const Tensor& embeds = call->tensor("mm_embeds");
  if (embeds.rank() < 2) return "mm_embeds has fewer than two axes";
  if (embeds.shape().back() != call.size("D")) return "mm_embeds and inputs_embeds differ in width";
  const std::int64_t rows = encoder_rows(embeds);
  const std::int64_t placeholders = (reals_of(call->tensor("is_multimodal")) != 0).count();
  if (rows < placeholders ||
      (rows > placeholders && call.convention("length_mismatch") != "crop")) {
    return fmt::format("mm_embeds has {} rows for {} placeholders", rows, placeholders);
  }
  return {};
}

void reference(Request& prompt) {
  const Tensor& embeds = prompt.call().tensor("mm_embeds");
  const Codes mask = prompt["is_multimodal"].codes();
  std::int64_t row = encoder_rows(embeds) - (mask != 0).count();
  for (std::int64_t token = 0; token < mask.size(); ++token) {
    if (mask[token] == 0) continue;
    const Shape position = embeds.position_of(row++ * prompt.size("D"));
    Part source = prompt["mm_embeds"];
    for (int axis = 0; axis + 1 < embeds.rank(); ++axis) source = source[position[axis]];
    prompt["inputs_embeds"][token].expect_codes(source.codes());
  }
}

// One to four leading axes.
Shape draw_leading_axes(Draw& draw) {
  Shape shape{draw.length("rows", 0, 300, 32)};
  if (draw.chance("stacked")) shape.insert(shape.begin(), draw.length("images", 0, 9, 2));
  for (const char* name : {"frames", "clips"}) {
    if (draw.chance(name, 6)) shape.insert(shape.begin(), draw.size(name, 1, 3));
  }
  return shape;
}

// Placeholders come in runs of `run`, among `text` other tokens.
std::vector<double> draw_mask(std::int64_t placeholders, std::int64_t run, std::int64_t text,
                              Random& random) {
  std::vector<std::int64_t> pieces(text);
  for (std::int64_t left = placeholders; left > 0; left -= run)
    pieces.push_back(std::min(left, run));
  random.shuffle(pieces);
  std::vector<double> mask;
  for (const std::int64_t length : pieces) {
    mask.insert(mask.end(), std::max<std::int64_t>(length, 1), length > 0 ? 1 : 0);
  }
  return mask;
}

void draw(Draw& draw) {
  Random& random = draw.random();
  Shape shape = draw_leading_axes(draw);
  const std::int64_t rows = product(shape);
  const bool crops = draw.convention("length_mismatch") == "crop" && draw.chance("surplus");
  const std::int64_t placeholders = crops ? random.between(0, rows) : rows;
  const std::int64_t run = draw.chance("scattered") ? random.between(1, 3) : shape.back();
  const std::int64_t text =
      draw.production() ? rows / 4 : random.between(0, random.pick<std::int64_t>({2, 2 * rows}));
  const std::vector<double> mask = draw_mask(placeholders, run, text, random);
  draw.set_size("N", std::ssize(mask));
  draw.set("is_multimodal", Tensor::of(DType::kBool, {std::ssize(mask)}, mask));
  shape.push_back(draw.size("D", 1, 1100));
  draw.set("mm_embeds", Tensor::zeros(draw.act(), shape));
  draw.data("mm_embeds");
}

}  // namespace

Op embed_scatter_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .reference = reference,
          .draw = draw,
          .production = {
              {"Qwen2.5-VL 7B", 1, {{"D", 3584}, {"rows", 8192}}},
              {"LLaVA 1.5 7B", 1, {{"D", 4096}, {"rows", 576}, {"stacked", 1}, {"images", 16}}}}};
}

}  // namespace tightlane
