#include "tightlane/kernels/mrope_merge.h"

#include "binding.h"

namespace tightlane::kernels {
namespace {

Status run(Arguments& in) {
  const MropeMergeArgs args = {
      .positions = in.tensor("positions"),
      .other_positions = in.tensor("other_positions"),
      .delta = in.tensor("delta"),
      .other_delta = in.tensor("other_delta"),
      .delta_cache = in.tensor("delta_cache"),
      .cache_valid = in.tensor("cache_valid"),
      .seq_lens = in.tensor("seq_lens"),
      .positions_out = in.tensor("positions_out"),
      .delta_out = in.tensor("delta_out"),
      .decode_positions = in.tensor("decode_positions"),
  };
  return in.invoke(mrope_merge, args);
}

const bool kDeclared = declare<run>("mrope_merge", TIGHTLANE_DECLARATION(R"(
    "arguments": ["positions", "other_positions", "delta", "other_delta", "delta_cache",
                  "cache_valid", "seq_lens", "positions_out", "delta_out", "decode_positions"])"));

}  // namespace
}  // namespace tightlane::kernels
