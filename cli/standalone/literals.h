// Values as Python expressions that keep every bit.
#pragma once

#include "cli/standalone/helpers.h"
#include "core/case.h"

namespace tightlane::standalone {

std::string text_literal(std::string_view text);
std::string real_literal(double value);
std::string scalar_literal(const Value& value);
std::string json_literal(const std::string& json);
// "1, 0", to go between brackets.
std::string index_literal(const Tensor& tensor, std::int64_t element);

// NumPy has neither bfloat16 nor FP8, and holds their bits in unsigned integers.
bool is_held_as_bits(DType dtype, bool is_torch);
std::string dtype_literal(DType dtype, bool is_torch);

// A dense host tensor with what an argument holds before its step. If the case file has those
// contents, in step `stored_in`, a large one is read from there.
std::string contents_literal(const Step& step, const std::string& name,
                             std::optional<int> stored_in, Helpers& helpers);

}  // namespace tightlane::standalone
