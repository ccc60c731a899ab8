// Where a request's positions lie in a paged cache, given as a block table or in CSR form.
#pragma once

#include "reference/request.h"

namespace tightlane {

Convention pad_page_convention();
Convention short_requests_convention();

// An op's precondition: lengths fit their pages, and each entry is a page, or a dead sentinel.
std::string broken_paging(const BoundCall& bound);

// The first position that a row at `position` sees through the call's window, if it has one.
std::int64_t window_start(const Call& call, std::int64_t position);

// The live slots of one request's pages. They go past its length where another request has more of
// its last page.
class Pages {
 public:
  explicit Pages(Request& request);

  std::int64_t length() const { return length_; }
  std::int64_t first_position() const { return first_position_; }  // Earlier pages are freed.

  // A row for each slot from the first position on, with all heads side by side.
  Table gather(std::string_view cache) const;

 private:
  Request& request_;
  Codes pages_;
  std::int64_t length_ = 0;
  std::int64_t first_position_ = 0;
  std::int64_t slots_ = 0;
};

}  // namespace tightlane
