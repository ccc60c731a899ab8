// The conventions on a log-sum-exp: its base, its layout, and what marks a row with no terms.
#pragma once

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {

// For an op's schema. Each op has its own choice of layouts and markers.
Convention lse_base_convention();
Convention lse_by_head_convention(std::vector<std::string> tensors);  // TH or HT
Convention lse_by_request_convention();                               // TH or BHQ
Convention lse_empty_convention(std::vector<std::string> markers);

// An op's `arrange`, its rejection and its draw for the layout BHQ.
void arrange_lse(Contract& contract);
std::string broken_lse_shape(const BoundCall& bound);
void set_lse_shape(Draw& draw, std::int64_t requests, std::int64_t rows);

// ln of the base, by which a stored lse becomes a natural one.
double lse_unit(std::string_view lse_base);
// What the reference writes under `lse_empty`.
double empty_lse(std::string_view lse_empty);
bool is_empty_lse(std::string_view lse_empty, double lse);

// Of one of the request's rows, whatever the layout. Requires the argument `lse`.
Part lse_of(Request& request, std::int64_t token, std::int64_t head);

// Takes the natural logarithm, or -inf for a row with no terms.
void expect_lse(const Request& request, const Part& cell, double lse, double error);

}  // namespace tightlane
