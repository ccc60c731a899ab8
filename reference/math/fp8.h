// FP8 conversion and the rule by which every op stores into an FP8 or plain buffer.
#pragma once

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {

enum class Overflow : std::uint8_t { kSaturateAll, kSaturateFinite, kNoSaturation, kClamp };

// Rounds a float32 value to the format.
Code to_fp8(DType format, double value, Overflow overflow);

// For an op's schema.
Parameter fp8_format_parameter(bool allows_none);
Convention fp8_overflow_convention();
Convention scale_by_convention();

// Expects `target` to hold `source`: a copy if their dtypes agree, else converted under the scale
// of that name, which may be absent.
void expect_put(Request& request, const Part& source, std::string_view scale, const Part& target);

// For a source and a target named in the call: dtypes that disagree with `fp8_format`.
std::string broken_put_types(const BoundCall& bound, std::string_view source,
                             std::string_view target);
// A scale that a conversion of `source` reads must be finite and above 0.
std::string broken_put_scale(const BoundCall& bound, std::string_view source,
                             std::string_view scale);

// Draws `fp8_format` and sets the dtypes of a source and a target to suit it.
void draw_put_types(Draw& draw, std::string_view source, std::string_view target);
// Returns the scale, or 1 if it is not included.
double draw_put_scale(Draw& draw, std::string_view scale);

}  // namespace tightlane
