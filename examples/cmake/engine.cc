// Calls one of Tightlane's kernels, on a CUDA card or on the CPU.
#include <tightlane/kernels/rms_norm.h>

#include <cmath>
#include <cstdio>

#ifdef ENGINE_ON_CUDA
#include <cuda_runtime.h>
#endif

using namespace tightlane::kernels;

struct Layer {
  float x[4] = {2, -2, 2, -2};
  float weight[4] = {1, 2, 3, 4};
  float out[4] = {};
};

int main() {
  Layer layer;
#ifdef ENGINE_ON_CUDA
  // The card can address registered memory where it lies.
  if (cudaHostRegister(&layer, sizeof(layer), cudaHostRegisterDefault) != cudaSuccess) {
    std::puts("There is no GPU.");
    return 1;
  }
#endif
  const Status status = rms_norm({.x = Tensor::contiguous(layer.x, DType::kFloat32, {1, 4}),
                                  .weight = Tensor::contiguous(layer.weight, DType::kFloat32, {4}),
                                  .eps = 1e-6f,
                                  .out = Tensor::contiguous(layer.out, DType::kFloat32, {1, 4})},
                                 nullptr);
#ifdef ENGINE_ON_CUDA
  cudaDeviceSynchronize();
#endif
  std::printf("%g %g %g %g %s\n", layer.out[0], layer.out[1], layer.out[2], layer.out[3],
              status.message());
  return status.ok() && std::abs(layer.out[3] + 4) < 1e-5 ? 0 : 1;
}
