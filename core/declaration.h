#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/case.h"

namespace tightlane {

struct Precision {
  DType accumulator = DType::kFloat32;
  std::optional<DType> intermediate;  // By default, values between operations round to `act`.
  double slack = 1;  // Multiplies every rounding, for a result that passes through several calls.
};

enum class Zeroed : std::uint8_t { kNever, kOnce, kEachCall };

// What a kernel says of itself.
struct Declaration {
  std::vector<std::string> arguments;
  Conventions conventions;
  Precision precision;
  std::vector<DType> dtypes{DType::kFloat32, DType::kBFloat16, DType::kFloat16};  // Of `act`.
  Zeroed workspace_zeroed = Zeroed::kNever;
  bool capturable = true;
  bool validates = false;
  bool deterministic = false;
  bool batch_invariant = false;

  bool takes(std::string_view argument) const;
};

Declaration parse_declaration(std::string_view json);

}  // namespace tightlane
