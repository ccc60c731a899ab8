#pragma once

#include "reference/math/attention_draws.h"

namespace tightlane {

struct PagedShape {
  Context context;
  std::int64_t requests;
  std::int64_t rows;  // The most that a request has.
  std::int64_t window_left = -1;
  bool is_csr = false;
};

// Draws the query offsets, the page size, each request's length and pages, and the size of the
// pool. Returns the slots of positions that a kernel is likely to drop, double or let through.
Selection draw_paging(Draw& draw, std::string_view offsets, const PagedShape& shape);

// Few, as a rule: however small a request is, it takes blocks of its own.
std::int64_t draw_paged_requests(Draw& draw, bool are_heavy);

// Sets the dtypes of `q` and of a cache.
void draw_paged_types(Draw& draw, std::string_view cache);

}  // namespace tightlane
