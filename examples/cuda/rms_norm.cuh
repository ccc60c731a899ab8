// An RMS norm as an engine might have it. It knows nothing of Tightlane.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

constexpr int kThreads = 256;

// Split:     a block a token; threads stride over its channels.
// Invariant: each element is written by the thread that last reads it, so out may be x.
template <class T>
__global__ void rms_norm_by_token(T* out, int64_t out_stride, const T* x, int64_t x_stride,
                                  const T* weight, int channels, float eps) {
  x += blockIdx.x * x_stride;
  out += blockIdx.x * out_stride;

  __shared__ float squares[kThreads];
  float sum = 0;
  for (int c = threadIdx.x; c < channels; c += kThreads) sum += float(x[c]) * float(x[c]);
  squares[threadIdx.x] = sum;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) squares[threadIdx.x] += squares[threadIdx.x + half];
  }
  __syncthreads();

  const float scale = rsqrtf(squares[0] / channels + eps);
  for (int c = threadIdx.x; c < channels; c += kThreads)
    out[c] = T(float(x[c]) * scale * float(weight[c]));
}

template <class T>
void rms_norm(T* out, int64_t out_stride, const T* x, int64_t x_stride, const T* weight, int tokens,
              int channels, float eps, cudaStream_t stream) {
  if (tokens == 0) return;
  rms_norm_by_token<<<tokens, kThreads, 0, stream>>>(out, out_stride, x, x_stride, weight, channels,
                                                     eps);
}
