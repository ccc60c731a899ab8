// What the attention ops over a paged cache share: which positions each query row sees.
#pragma once

#include "reference/math/attention.h"
#include "reference/math/paging.h"

namespace tightlane {

inline constexpr TypeSet kActOrE4m3 = kAct | DType::kE4m3fn;

// Pad rows are the tail's alone: a request of length 0 has empty rows, which are always written.
Convention pad_tail_convention();
bool is_unwritten_tail(const Request& request);

// An optional scalar that is 1 by default.
double descale_of(const Call& call, std::string_view name);
// An op's rejection: only an e4m3 tensor has a scale other than 1.
std::string broken_descale(const BoundCall& bound, std::string_view name, std::string_view tensor);

// The request's rows for some heads, aligned so that its last row is at its last position.
std::vector<QueryRow> paged_rows(Request& request, const Pages& pages, std::int64_t first_head,
                                 std::int64_t heads);

}  // namespace tightlane
