// A call whose tensors belong to someone else, and may be too large to copy whole.
#pragma once

#include <functional>
#include <optional>

#include "reference/edits.h"

namespace tightlane {

// For each axis of a tensor, the positions to keep; or all.
using Selections = std::vector<std::optional<Selection>>;

struct LiveTensor {
  std::string dtype;  // NumPy's uint16 stands for bfloat16, and its uint8 may for FP8.
  Shape shape;
  Shape strides;  // In elements.
  std::uint64_t address = 0;
  // Copies the kept elements, dense and row-major.
  std::function<void(const Selections& kept, std::span<std::byte> into)> read;
};

struct LiveCall {
  std::map<std::string, LiveTensor, std::less<>> tensors;
  Call scalars;
};

// The call with no tensor's contents. Throws for an argument that is unknown or of the wrong kind.
Call shells_of(const Schema& schema, const LiveCall& live);

// A tensor of the shell's type and shape, with the live one's contents.
Tensor contents_of(const LiveTensor& live, const Tensor& shell, const Selections& kept = {});

}  // namespace tightlane
