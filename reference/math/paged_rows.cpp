#include "reference/math/paged_rows.h"

#include <fmt/core.h>

namespace tightlane {

Convention pad_tail_convention() {
  return {"pad_output",
          {"zero", "unwritten"},
          "Rows past the last query offset get `out` 0 and the empty `lse`, or keep their bits."};
}

bool is_unwritten_tail(const Request& request) {
  return request.is_tail() && request.convention("pad_output") == "unwritten";
}

double descale_of(const Call& call, std::string_view name) {
  return call.has(name) ? call.real(name) : 1;
}

std::string broken_descale(const BoundCall& bound, std::string_view name, std::string_view tensor) {
  const double scale = descale_of(bound.call(), name);
  if (scale == 1 || is_fp8(bound->tensor(tensor).dtype())) {
    return broken_attention_scales(bound, {name});
  }
  return fmt::format("{} is {}, but {} is not e4m3fn", name, scale, tensor);
}

std::vector<QueryRow> paged_rows(Request& request, const Pages& pages, std::int64_t first_head,
                                 std::int64_t heads) {
  const bool causal = !request.has("causal") || request.call().flag("causal");
  const bool has_sinks = request.has("sinks") && !request.is_tail();
  const Row sinks = has_sinks ? request["sinks"].slice(first_head, heads).row()
                              : Row::Constant(heads, -kInfinity).eval();
  std::vector<QueryRow> rows;
  for (std::int64_t token = 0; token < request.tokens(); ++token) {
    const std::int64_t position = pages.length() - request.tokens() + token;
    const std::int64_t begin = window_start(request.call(), position);
    const std::int64_t end = causal ? position + 1 : pages.length();
    for (std::int64_t head = 0; head < heads; ++head) {
      rows.push_back({token, first_head + head, begin - pages.first_position(),
                      end - pages.first_position(), sinks[head]});
    }
  }
  return rows;
}

}  // namespace tightlane
