#include "tightlane/kernels/validate_sampling_params.h"

#include "offsets.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

// Divided by the least temperature that is not greedy, 1e-6, this still fits in float32.
constexpr double kMaxBias = 1e30;
constexpr double kMinRepetitionPenalty = 1e-6;

// False for NaN.
template <class T>
bool within(const Tensor& tensor, int64_t index, T low, T high) {
  const T value = tensor.as<const T>()[index];
  return value >= low && value <= high;
}

SamplingRule first_broken_bias_rule(const ValidateSamplingParamsArgs& args, int64_t request) {
  const int64_t first = args.bias_indptr.as<const int64_t>()[request];
  const int64_t end = args.bias_indptr.as<const int64_t>()[request + 1];
  for (int64_t bias = first; bias < end; ++bias) {
    if (!within<int64_t>(args.bias_token_ids, bias, 0, args.vocab_size - 1)) {
      return SamplingRule::kBiasTokenId;
    }
  }
  for (int64_t bias = first; bias < end; ++bias) {
    if (!within(args.bias_values, bias, -kMaxBias, kMaxBias)) return SamplingRule::kBiasValue;
  }
  return SamplingRule::kAccepted;
}

SamplingRule first_broken_rule(const ValidateSamplingParamsArgs& args, int64_t request) {
  using enum SamplingRule;
  if (!within(args.temperature, request, 0.0, 1e30)) return kTemperature;
  if (!within(args.top_p, request, 1e-30, 1.0)) return kTopP;
  const bool top_k_off = args.top_k.as<const int64_t>()[request] == -1;
  if (!top_k_off && !within<int64_t>(args.top_k, request, 1, INT32_MAX)) return kTopK;
  if (!within(args.min_p, request, 0.0, 1.0)) return kMinP;
  if (!within(args.frequency_penalty, request, -2.0, 2.0)) return kFrequencyPenalty;
  if (!within(args.presence_penalty, request, -2.0, 2.0)) return kPresencePenalty;
  if (!within(args.repetition_penalty, request, kMinRepetitionPenalty, 2.0)) {
    return kRepetitionPenalty;
  }
  const int64_t shortest = args.min_new_tokens.as<const int64_t>()[request];
  if (shortest < 0 || !within<int64_t>(args.max_new_tokens, request, shortest, INT32_MAX)) {
    return kLengths;
  }
  return first_broken_bias_rule(args, request);
}

Status validate(const ValidateSamplingParamsArgs& args) {
  Validator check;
  Axis requests{"B"}, biases{"N"};
  check.require(args.vocab_size >= 1, "vocab_size is %ld; expected at least 1", args.vocab_size);
  check.tensor("temperature", args.temperature, DType::kFloat64, {&requests});
  check.tensor("top_p", args.top_p, DType::kFloat64, {&requests});
  check.tensor("top_k", args.top_k, DType::kInt64, {&requests});
  check.tensor("min_p", args.min_p, DType::kFloat64, {&requests});
  check.tensor("frequency_penalty", args.frequency_penalty, DType::kFloat64, {&requests});
  check.tensor("presence_penalty", args.presence_penalty, DType::kFloat64, {&requests});
  check.tensor("repetition_penalty", args.repetition_penalty, DType::kFloat64, {&requests});
  check.tensor("min_new_tokens", args.min_new_tokens, DType::kInt64, {&requests});
  check.tensor("max_new_tokens", args.max_new_tokens, DType::kInt64, {&requests});
  Axis bounds{"B+1", requests.size + 1, "temperature"};
  check.tensor("bias_indptr", args.bias_indptr, DType::kInt64, {&bounds});
  check.tensor("bias_token_ids", args.bias_token_ids, DType::kInt64, {&biases});
  check.tensor("bias_values", args.bias_values, DType::kFloat64, {&biases});
  check.tensor("status", args.status, DType::kInt32, {&requests});
  if (!check.ok()) return check.status();

  const auto* indptr = args.bias_indptr.as<const int64_t>();
  check_offsets(check, "bias_indptr", indptr, requests.size);
  check.require(indptr[requests.size] <= biases.size,
                "bias_indptr ends at %ld, past the %ld entries of bias_token_ids and bias_values",
                indptr[requests.size], biases.size);
  return check.status();
}

}  // namespace

Status validate_sampling_params(const ValidateSamplingParamsArgs& args) {
  if (const Status status = validate(args); !status.ok()) return status;
  for (int64_t request = 0; request < args.status.shape[0]; ++request) {
    args.status.as<int32_t>()[request] = static_cast<int32_t>(first_broken_rule(args, request));
  }
  return {};
}

}  // namespace tightlane::kernels
