// Copies from global to shared memory that, on CUDA, pass through no register and do not wait.
#pragma once

#include "tightlane/gpu/vector.h"

namespace tightlane::gpu {

// Fills the aligned vector at `target` with what `load` gives. Nobody may use it before
// finish_copies.
template <class T>
TIGHTLANE_DEVICE void start_copy(T* target, const T* source, int count) {
#if TIGHTLANE_PTX >= 800
  if (count >= kVectorSize<T> && detail::is_aligned(source, kVectorBytes)) {
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(target));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address),
                 "l"(__cvta_generic_to_global(source))
                 : "memory");
    return;
  }
#endif
  store_aligned(target, load<kVectorSize<T>>(source, count));
}

// A barrier, after which all the block's copies have landed.
TIGHTLANE_DEVICE void finish_copies() {
#if TIGHTLANE_PTX >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace tightlane::gpu
