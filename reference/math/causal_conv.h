// The short depthwise convolution of causal_conv1d_prefill and causal_conv1d_update. Both name
// their arguments x, weight, bias, activation, conv_state and out, and their axes D and H = W - 1.
#pragma once

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {

// The shared one, and `passthrough`.
Convention conv_pad_output_convention();

std::string broken_conv_width(const BoundCall& call);

// If `pad_output` settles the rows of this padded request or tail, says so and gives true.
bool expect_conv_pad_rows(Request& request);

// One request's window, a token at a time.
class ConvWindow {
 public:
  // Starts from the request's conv_state, or from zeros.
  ConvWindow(Request& request, bool has_history);

  // Judges this token's row of `out`, and moves past it.
  void step(std::int64_t token);
  // The last H values of each channel, as [D, H]. A kernel may gather them by adding masked loads.
  void expect_history_in(const Part& part) const {
    part.expect_codes(history_, Fates::Match::kValue);
  }

 private:
  void expect_output(const Part& out) const;

  Request& request_;
  Table weight_;  // [W, D]
  Row bias_;
  Table window_;  // [W, D], oldest first.
  Codes history_;
};

// Draws H and D, which should come first.
void draw_conv_sizes(Draw& draw);
// Draws x, weight, bias and conv_state, once all sizes are set.
void draw_conv_data(Draw& draw);

// With W = 4 and silu.
Production conv_model(std::string name, std::int64_t channels, std::int64_t requests,
                      std::vector<Pin> pins);

}  // namespace tightlane
