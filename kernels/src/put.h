// The one rule of fp8_quantize, kv_store and mla_kv_store: copy each token's rows to their place,
// converting them to FP8 on the way if the target's dtype differs from the source's.
#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"
#include "validator.h"

namespace tightlane::kernels {

struct PutTypes {
  DTypes source;
  DTypes target;
};

// What `format` allows. `source` is the op's first input, whose dtype a plain copy keeps.
PutTypes put_types(Validator& check, Fp8Format format, const Tensor& source);

// One source and its place. The source is [N, width] or [N, H, width]. The target has the same
// axes, with [P, Z] in the place of N if it is paged, and its rows may be wider.
struct PutPart {
  const Tensor* source = nullptr;  // Null skips the part.
  const Tensor* target = nullptr;
  bool paged = false;
  int64_t target_column = 0;
  const Tensor* scale = nullptr;  // Null means 1.
};

inline constexpr int kMaxPutParts = 4;

struct PutArgs {
  PutPart parts[kMaxPutParts];    // All share N and the two dtypes. The first is never skipped.
  const Tensor* slots = nullptr;  // Needed if a part is paged.
  Fp8Format format = Fp8Format::kNone;
};

// Moves all parts in one launch. The arguments must be valid.
Status put(const PutArgs& args, Stream stream);

inline const Tensor* if_present(const std::optional<Tensor>& tensor) {
  return tensor ? &*tensor : nullptr;
}

}  // namespace tightlane::kernels
