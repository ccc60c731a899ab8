// Scale loaders that err in each direction. Neither declares that it validates.
#include "binding.h"
#include "tightlane/kernels/validate_kv_scale.h"

namespace tightlane::kernels {
namespace {

template <bool kTooStrict>
Status run(Arguments& in) {
  const ValidateKvScaleArgs args{in.optional_tensor("k_scale"), in.optional_tensor("v_scale"),
                                 in.fp8_format("fp8_format"), in.tensor("out")};
  const bool is_large = args.k_scale && args.k_scale->dtype == DType::kFloat32 &&
                        args.k_scale->element_count() == 1 && *args.k_scale->as<float>() > 4;
  if (kTooStrict && is_large) return Status::refused("k_scale is too large");
  const Status status = in.invoke(validate_kv_scale, args);
  return kTooStrict ? status : Status();
}

constexpr const char* kDeclaration =
    R"({"arguments": ["k_scale", "v_scale", "fp8_format", "out"]})";

const bool kDeclared[] = {
    declare<run<true>>("refuses_large_scales", "validate_kv_scale", kDeclaration),
    declare<run<false>>("accepts_bad_scales", "validate_kv_scale", kDeclaration),
};

}  // namespace
}  // namespace tightlane::kernels
