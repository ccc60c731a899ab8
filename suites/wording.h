// Tensors, elements and sizes in the op's own terms.
#pragma once

#include "reference/batch.h"

namespace tightlane {

std::string plural(std::int64_t count, std::string_view noun);

// As short as still names the value in its type.
std::string show_number(double value, DType dtype);
std::string show_element(Code code, DType dtype);
// With a float's bits.
std::string show_code(Code code, DType dtype);

// What a position on one axis of an argument is called: "channel".
std::string axis_noun(const Schema& schema, const Argument& argument, int axis);
// "request 1, token 0, channel 3", for as many leading axes as `position` has. `batch` is null
// if the call is not valid.
std::string show_position(const Schema& schema, const Batch* batch, const Argument& argument,
                          std::span<const std::int64_t> position);
// "request 2 (padded)"
std::string show_lane(const Schema& schema, const Lane& lane);

std::string show_type(const Tensor& tensor);
std::string show_values(const Value& value);
// "2 requests, 2 tokens, 1 channel"
std::string show_size(const Contract& contract, const Case& shown, int step);

}  // namespace tightlane
