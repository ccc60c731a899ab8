#include "tightlane/kernels/validate_kv_scale.h"

#include "validator.h"

namespace tightlane::kernels {
namespace {

constexpr float kMissing = -1.0f;

float read_scale(Validator& check, const char* name, const std::optional<Tensor>& scale) {
  if (!scale) return kMissing;
  check.any_shape(name, *scale, DType::kFloat32);
  if (!check.ok()) return kMissing;
  const int64_t count = scale->element_count();
  check.require(count == 1, "%s has %ld elements; expected 1", name, count);
  if (!check.ok()) return kMissing;
  const float value = *scale->as<const float>();
  check.require(__builtin_isfinite(value), "%s is %g; expected a finite value", name, value);
  check.require(value != 0, "%s is zero; expected a positive value, or a negative one if missing",
                name);
  return value;
}

// A code of the fnuz formats is worth half as much as the same code in the checkpoint's format.
float adapt_scale(Validator& check, const char* name, float scale, DType dtype) {
  if (dtype != DType::kE4m3fnuz && dtype != DType::kE5m2fnuz) return scale;
  const float doubled = 2 * scale;
  check.require(__builtin_isfinite(doubled), "%s is %g, which overflows when doubled for %s", name,
                scale, dtype_name(dtype));
  return doubled;
}

}  // namespace

Status validate_kv_scale(const ValidateKvScaleArgs& args) {
  Validator check;
  const DType dtype = check.fp8_dtype(args.fp8_format);
  check.fixed_length("out", args.out, DType::kFloat32, 2);
  const float k_given = read_scale(check, "k_scale", args.k_scale);
  const float v_given = read_scale(check, "v_scale", args.v_scale);
  const bool has_k = k_given > 0;
  const bool has_v = v_given > 0;
  check.require(has_k || !has_v, "k_scale is missing, but v_scale is %g", v_given);
  const float k_scale = has_k ? adapt_scale(check, "k_scale", k_given, dtype) : 1.0f;
  const float v_scale = has_v ? adapt_scale(check, "v_scale", v_given, dtype) : k_scale;
  if (!check.ok()) return check.status();

  args.out.as<float>()[0] = k_scale;
  args.out.as<float>()[1] = v_scale;
  return {};
}

}  // namespace tightlane::kernels
