// tightlane check examples/cuda/rms_norm.cu
#include <tightlane/kernel.h>

#include "rms_norm.cuh"

static void run(const tightlane::Call& call) {
  call.with_type_of<float, __half, __nv_bfloat16>("x", [&]<class T>(T) {
    const auto x = call.tensor<T>("x"), out = call.tensor<T>("out");
    rms_norm(out.data, out.strides[0], x.data, x.strides[0], call.tensor<T>("weight").data,
             x.shape[0], x.shape[1], call.real("eps"), call.stream());
  });
}

const bool kDeclared = tightlane::declare(
    {.name = "my_norm", .op = "rms_norm", .arguments = {"x", "weight", "eps", "out"}, .run = run});
