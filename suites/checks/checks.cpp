#include "suites/checks/checks.h"

namespace tightlane {
namespace {

double special_value(const Call& call, DType dtype, Random& random) {
  const double sign = random.one_in(2) ? 1 : -1;
  if (random.one_in(2))
    return random.pick({kNaN, kNaN, sign * kInfinity, sign * kInfinity, sign * 0.0});
  DType limiting = dtype;
  const Tensor* other = call.arguments[random.below(std::ssize(call.arguments))].tensor();
  if (other != nullptr && is_float(other->dtype())) limiting = other->dtype();
  if (limiting == DType::kFloat64) limiting = DType::kFloat32;
  const Format& format = format_of(limiting);
  const double least_normal = power_of_two(format.least_exponent);
  const double least = 2 * half_spacing(format, 0);
  // With the ties at which rounding reaches 0 and overflows.
  const double limit = random.pick({least / 2, least, least_normal, format.largest,
                                    format.largest + half_spacing(format, format.largest)});
  const Code code = encode(dtype, limit);
  return sign * decode(dtype, std::max<Code>(code + random.between(-1, 1), 0));
}

}  // namespace

bool try_edit(Call& call, const Kernel& kernel, int attempts,
              const std::function<void(Call&)>& edit, Standing wanted) {
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Call edited = call;
    edit(edited);
    if (edited != call && admit(kernel, edited).standing == wanted) {
      call = std::move(edited);
      return true;
    }
  }
  return false;
}

bool add_edited_step(Case& twisted, const Kernel& kernel, const std::function<void(Call&)>& edit) {
  Step step = twisted.steps.back();
  if (!try_edit(step.call, kernel, 4, edit)) return false;
  twisted.steps.push_back(std::move(step));
  return true;
}

Step last_launch(const Case& twisted) {
  Step step = twisted.steps.back();
  step.action = Action::kLaunch;
  step.workspace = 0;
  return step;
}

bool any_tensor(const Case& of, const std::function<bool(const Tensor&)>& test) {
  for (const Step& step : of.steps) {
    for (const Argument& argument : step.call.arguments) {
      if (argument.tensor() != nullptr && test(*argument.tensor())) return true;
    }
  }
  return false;
}

bool is_per_request(const Schema& schema, std::string_view argument) {
  const auto has_axis = [&](AxisRole role) {
    return schema.position_of(*schema.parameter(argument), role) >= 0;
  };
  return has_axis(AxisRole::kRequest) || has_axis(AxisRole::kToken) || has_axis(AxisRole::kSlot) ||
         has_axis(AxisRole::kPool);
}

bool any_value(const Call& call, const Span& span, const std::function<bool(double)>& test) {
  const Tensor& tensor = tensor_of(call, span);
  for (std::int64_t element = span.begin; is_float(tensor.dtype()) && element < span.end();
       ++element) {
    if (test(tensor.real(element))) return true;
  }
  return false;
}

Code special_code(const Call& call, const Tensor& tensor, std::int64_t element, Random& random) {
  if (is_float(tensor.dtype()))
    return encode(tensor.dtype(), special_value(call, tensor.dtype(), random));
  if (tensor.dtype() == DType::kBool) return random.below(2);
  const Code old = std::clamp<Code>(tensor.code(element), INT32_MIN + 1, INT32_MAX - 1);
  const Code widest = tensor.dtype() == DType::kInt64 ? (Code{1} << 32) + old : INT32_MAX;
  return random.pick<Code>(
      {old - 1, old + 1, 0, -1, -2, INT32_MIN, 257, 65537, (1 << 24) + 1, INT32_MAX, widest});
}

}  // namespace tightlane
