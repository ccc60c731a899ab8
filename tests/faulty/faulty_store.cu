// Plain float32 KV stores that refuse FP8, with the faults that need a pool.
#include "binding.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/kernels/kv_store.h"

namespace tightlane::kernels {
namespace {

enum class Fault : uint8_t { kNone, kStoresPadding, kBlendsOldEntry, kSkipsSlotZero };

struct Params {
  Tensor source;
  Tensor cache;
  Tensor slots;
  Fault fault;
};

// Split: one thread does it all, so that a fault's writes have one order.
__global__ void store_in_order(const Params params) {
  const Tensor& source = params.source;
  const Tensor& cache = params.cache;
  for (int64_t token = 0; token < source.shape[0]; ++token) {
    int64_t slot = params.slots.dtype == DType::kInt64
                       ? static_cast<int64_t*>(params.slots.data)[token]
                       : static_cast<int32_t*>(params.slots.data)[token];
    if (params.fault == Fault::kStoresPadding && slot < 0 && cache.data != nullptr) slot = 0;
    if (slot < (params.fault == Fault::kSkipsSlotZero ? 1 : 0)) continue;
    for (int64_t head = 0; head < source.shape[1]; ++head) {
      const float* from =
          static_cast<float*>(source.data) + token * source.strides[0] + head * source.strides[1];
      float* to = static_cast<float*>(cache.data) + slot / cache.shape[1] * cache.strides[0] +
                  slot % cache.shape[1] * cache.strides[1] + head * cache.strides[2];
      for (int64_t channel = 0; channel < source.shape[2]; ++channel) {
        const float nothing = params.fault == Fault::kBlendsOldEntry ? 0 * to[channel] : 0;
        to[channel] = nothing == 0 ? from[channel] : nothing;
      }
    }
  }
}

template <Fault kFault>
Status store(const KvStoreArgs& args, Stream stream) {
  if (args.k_cache.dtype != DType::kFloat32) return Status::refused("FP8 is not supported");
  const Status keys =
      gpu::launch(store_in_order, {1, 1}, stream, Params{args.k, args.k_cache, args.slots, kFault});
  return keys.ok() ? gpu::launch(store_in_order, {1, 1}, stream,
                                 Params{args.v, args.v_cache, args.slots, kFault})
                   : keys;
}

template <Fault kFault>
Status run(Arguments& in) {
  return in.invoke(store<kFault>, {.k = in.tensor("k"),
                                   .v = in.tensor("v"),
                                   .slots = in.tensor("slots"),
                                   .k_cache = in.tensor("k_cache"),
                                   .v_cache = in.tensor("v_cache")});
}

#define STORE(members)                                                                                      \
  R"({"arguments": ["k", "v", "slots", "fp8_format", "k_cache", "v_cache"], "dtypes": ["float32"])" members \
  "}"

const bool kDeclared[] = {
    declare<run<Fault::kNone>>("honest_store", "kv_store", STORE("")),
    declare<run<Fault::kSkipsSlotZero>>("honest_null_block", "kv_store",
                                        STORE(R"(, "conventions": {"pad_slot": "null_block"})")),
    declare<run<Fault::kNone>>("honest_sink", "kv_store",
                               STORE(R"(, "conventions": {"pad_slot": "sink"})")),
    declare<run<Fault::kStoresPadding>>("stores_padding", "kv_store", STORE("")),
    declare<run<Fault::kBlendsOldEntry>>("blends_old_entry", "kv_store", STORE("")),
    declare<run<Fault::kSkipsSlotZero>>("undeclared_null_block", "kv_store", STORE("")),
};

}  // namespace
}  // namespace tightlane::kernels
