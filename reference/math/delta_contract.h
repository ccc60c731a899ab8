// What the gated delta ops have in common: the step's arguments, rules and draw.
#pragma once

#include "reference/draw.h"

namespace tightlane {

class BoundCall;

// Puts the step's definition, axes, arguments and conventions around an op's own. If the op has no
// offsets argument, each request has one row.
Schema with_delta_step(Schema own);

std::string delta_step_rejection(const BoundCall& call);
std::string delta_step_precondition(const BoundCall& call);
std::string only_some_of(const BoundCall& call, std::initializer_list<const char*> names);

// Draws the number of requests, which it returns, then H, HV and S. They stay few where each head
// has much to do: `steps` on a state of `state_size` elements.
std::int64_t draw_delta_batch(Draw& draw, std::int64_t state_size, std::int64_t steps);
// Draws the step's scalars and tensors, once every size is set.
void draw_delta_step(Draw& draw, std::int64_t key_width);
// A scale for keys without a norm, at which the step does not lengthen the state.
double stable_key_scale(std::int64_t key_width);

// `ranks` is the degree of tensor parallelism.
Production qwen3_next(const std::string& use, std::int64_t requests, std::vector<Pin> pins,
                      std::int64_t ranks = 1);
Production kimi_k3(const std::string& use, std::int64_t requests, std::vector<Pin> pins);

}  // namespace tightlane
