#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/case.h"
#include "core/formula.h"
#include "core/schema.h"

namespace tightlane {

// What may happen to a factor on its way into a matrix product, besides `intermediate`.
enum class Products : std::uint8_t {
  kExact,    // Nothing.
  kRounded,  // It is scaled first, and float32 is cut to TF32.
  kFp8,      // That, and it is rounded to FP8 to meet an FP8 cache.
};

inline constexpr std::array<std::string_view, 3> kProductsNames{"exact", "rounded", "fp8"};

struct Precision {
  DType accumulator = DType::kFloat32;
  std::optional<DType> intermediate;  // By default, values between operations round to `act`.
  double slack = 1;  // Multiplies every rounding, for a result that passes through several calls.
  Products products = Products::kExact;
  int dot_bits = 0;  // If not 0, the significant bits of a dot product's sum, in a declared op.
};

enum class Zeroed : std::uint8_t { kNever, kOnce, kEachCall };

template <typename T>
using ByArgument =
    std::map<std::string, T, std::less<>>;  // "*" stands for all that are not listed.

// What a kernel says of itself; see docs/declarations.md.
struct Declaration {
  std::vector<std::string> arguments;
  Conventions conventions;
  Precision precision{.products = Products::kRounded};
  Zeroed workspace_zeroed = Zeroed::kNever;

  // The calls that it takes.
  std::vector<DType> dtypes{DType::kFloat32, DType::kBFloat16, DType::kFloat16};  // Of `act`.
  ByArgument<TypeSet> types;
  std::vector<std::string> required;
  Call fixed;
  ByArgument<std::string> aliased;  // An output, and the input whose buffer it always has.
  ByArgument<bool> contiguous;
  ByArgument<bool> packed;             // Only the first axis may be strided.
  ByArgument<std::int64_t> alignment;  // In bytes.
  Formula sizes;
  Formula deploy;

  // How it runs.
  std::string device;  // If not its module's.
  bool capturable = true;
  bool synchronizes = false;
  bool jit = false;
  std::string unavailable;  // Why it cannot run here at all.
  std::string script;       // JSON: Python source that defines it without Tightlane.

  bool validates = false;
  bool deterministic = false;
  bool batch_invariant = false;

  bool takes(std::string_view argument) const;
  bool needs(std::string_view argument) const;  // Even if the op does not.
  bool allows(std::string_view argument, DType dtype, DType act) const;
  bool takes_stride(std::string_view argument, int axis) const;  // Other than the dense one.
  std::int64_t alignment_of(std::string_view argument) const;
};

Declaration parse_declaration(std::string_view json);

}  // namespace tightlane
