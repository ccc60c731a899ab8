#include "tightlane/kernels/fp8_quantize.h"

#include "put.h"
#include "validator.h"

namespace tightlane::kernels {

Status fp8_quantize(const Fp8QuantizeArgs& args, Stream stream) {
  Validator check;
  Axis rows{"N"}, width{"D"};
  const DTypes fp8(check.fp8_dtype(args.fp8_format), "fp8_format");
  check.tensor("x", args.x, fp8 | kActTypes, {&rows, &width});
  check.fixed_length("scale", args.scale, DType::kFloat32, 1);
  check.tensor("out", args.out, fp8, {&rows, &width});
  if (!check.ok()) return check.status();

  return put({.parts = {{.source = &args.x, .target = &args.out, .scale = if_present(args.scale)}},
              .format = args.fp8_format},
             stream);
}

}  // namespace tightlane::kernels
