#include "gated_delta_validator.h"

namespace tightlane::kernels::gated_delta {

StepValidator::StepValidator(const GatedDeltaStepArgs& step, int64_t max_key_size)
    : act(step.q.dtype, "q"),
      act_or_float(act | DType::kFloat32),
      gate_per_channel(step.g.rank >= 3) {
  tensor("q", step.q, kActTypes, {&tokens, &key_heads, &key});
  tensor("k", step.k, act, {&tokens, &key_heads, &key});
  tensor("v", step.v, act, {&tokens, &heads, &value});
  if (gate_per_channel) {
    tensor("g", step.g, act_or_float, {&tokens, &heads, &key});
    tensor("dt_bias", step.dt_bias, act_or_float, {&heads, &key});
  } else {
    tensor("g", step.g, act_or_float, {&tokens, &heads});
    tensor("dt_bias", step.dt_bias, act_or_float, {&heads});
  }
  tensor("beta", step.beta, act_or_float, {&tokens, &heads});
  tensor("A_log", step.a_log, DType::kFloat32, {&heads});
  tensor("slots", step.slots, DType::kInt32, {&requests});
  tensor("state", step.state, DTypes(DType::kFloat32) | DType::kBFloat16,
         {&pool, &heads, &value, &key});
  tensor("out", step.out, act, {&tokens, &heads, &value});

  require(step.scale > 0, "scale is %g; expected a value above 0", step.scale);
  if (step.lower_bound) {
    require(*step.lower_bound < 0, "lower_bound is %g; expected a value below 0",
            *step.lower_bound);
  }
  require(step.a_log || !step.lower_bound, "lower_bound is given without A_log");
  require(step.a_log || !step.dt_bias, "dt_bias is given without A_log");
  at_least_one(key_heads);
  at_most(key, max_key_size);
  if (!ok()) return;
  require(heads.size % key_heads.size == 0,
          "v has HV = %ld heads, not a multiple of the H = %ld of q and k", heads.size,
          key_heads.size);
}

void StepValidator::offsets(const Tensor& query_start_loc) {
  Axis bounds{"B+1", requests.size + 1, "slots"};
  tensor("query_start_loc", query_start_loc, DType::kInt32, {&bounds});
}

void StepValidator::ring_of_gates(const std::optional<Tensor>& ring_g) {
  if (gate_per_channel) {
    tensor("ring_g", ring_g, DType::kFloat32, {&pool, &heads, &ring, &key});
  } else {
    tensor("ring_g", ring_g, DType::kFloat32, {&pool, &heads, &ring});
  }
}

void StepValidator::all_or_none(const char* names, std::initializer_list<bool> given) {
  for (const bool one : given) {
    require(one == *given.begin(), "only some of %s are given; expected all or none", names);
  }
}

}  // namespace tightlane::kernels::gated_delta
