// Float32 convolutions in two launches, with faults of streams, scratch memory and grids.
#include "binding.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/kernels/grouped_conv.h"

namespace tightlane::kernels {
namespace {

enum class Fault : uint8_t { kNone, kAssumesZero, kLeavesDirt, kSharesScratch, kCapsGrid };

constexpr int64_t kMostElements = 1 << 20;

struct Params {
  float* scratch;
  Tensor out;
  Fault fault;
};

// Split: one thread.
__global__ void clear(const Params params) {
  for (int64_t element = 0; element < params.out.shape[0] * params.out.shape[1]; ++element)
    params.scratch[element] = 0;
}

// Split: one thread. It adds the result to the scratch and takes it back from there.
__global__ void pass_through(const Params params) {
  float* staged = params.scratch;
  for (int64_t token = 0; token < params.out.shape[0]; ++token) {
    float* row = static_cast<float*>(params.out.data) + token * params.out.strides[0];
    for (int64_t channel = 0; channel < params.out.shape[1]; ++channel, ++staged) {
      *staged += row[channel];
      row[channel] = params.fault == Fault::kCapsGrid && token > 65535 ? 0 : *staged;
      if (params.fault == Fault::kAssumesZero) *staged = 0;
    }
  }
}

template <Fault kFault>
Status run(Arguments& in) {
  const GroupedConvArgs args{in.tensor("x"), in.tensor("base"), in.tensor("delta"),
                             in.integer("block_size"), in.tensor("out")};
  if (args.out.element_count() > kMostElements) return Status::refused("it is too large");
  Params params{in.tensor("workspace").as<float>(), args.out, kFault};
#ifdef TIGHTLANE_CPU_WAVE_SIZE
  static float of_all_calls[kMostElements];
  if (kFault == Fault::kSharesScratch) params.scratch = of_all_calls;
#endif
  Status status = in.invoke(grouped_conv, args);
  if (status.ok() && kFault != Fault::kAssumesZero && kFault != Fault::kLeavesDirt)
    status = gpu::launch(clear, {1, 1}, in.stream(), params);
  return status.ok() ? gpu::launch(pass_through, {1, 1}, in.stream(), params) : status;
}

int64_t workspace_bytes(Arguments& in) { return 4 * in.tensor("out").element_count() + 4; }

#define STAGED(members)                                                                                      \
  R"({"arguments": ["x", "base", "delta", "block_size", "out", "workspace"], "dtypes": ["float32"])" members \
  "}"

template <Fault kFault>
bool add(const char* name, const char* declaration = STAGED("")) {
  return declare<run<kFault>>(name, "grouped_conv", declaration, workspace_bytes);
}

const bool kDeclared[] = {
    add<Fault::kNone>("honest_staged"),
    add<Fault::kAssumesZero>("honest_zeroed_once", STAGED(R"(, "workspace_zeroed": "once")")),
    add<Fault::kLeavesDirt>("honest_zeroed_each_call",
                            STAGED(R"(, "workspace_zeroed": "each_call")")),
    add<Fault::kAssumesZero>("assumes_zeroed_workspace"),
    add<Fault::kLeavesDirt>("leaves_dirt", STAGED(R"(, "workspace_zeroed": "once")")),
    add<Fault::kSharesScratch>("shares_scratch"),
    add<Fault::kCapsGrid>("caps_grid"),
};

}  // namespace
}  // namespace tightlane::kernels
