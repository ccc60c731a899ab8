// Draws that the attention ops share: lengths at edges, scales, and probes.
#pragma once

#include "reference/draw.h"
#include "reference/edits.h"

namespace tightlane {

// The size of ordinary stored e4m3 values. Their scales are near its inverse.
inline constexpr double kStoredE4m3Size = 16;

// The most positions that a row attends to. A long context leaves room for little else.
struct Context {
  std::int64_t length;
  bool is_long;
};

// One in `long_one_in` lies beside the end of a split.
Context draw_context(Draw& draw, std::int64_t on_cpu, std::int64_t long_one_in);

// From 0 to `most`, and mostly beside a multiple of a page, a tile or a split.
std::int64_t beside_boundary(Random& random, std::int64_t most, std::int64_t page_size);

// These set a scalar and return it, or 1 if it is left out.
double draw_sm_scale(Draw& draw, std::int64_t width);
double draw_descale(Draw& draw, std::string_view name, std::string_view tensor);

// Fills the three tensors so that scores, which are their products times `scale`, are mostly
// moderate. In a probe a row's result hangs on the few slots of `landmarks`. Keys and values begin
// with the axes of pages and slots, and may be one tensor.
void draw_attention_data(Draw& draw, Tensor& queries, Tensor& keys, Tensor& values, double scale,
                         const Selection& landmarks);

}  // namespace tightlane
