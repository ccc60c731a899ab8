#pragma once

#include "core/call.h"

namespace tightlane {

// An optional scalar, whose kind is that of `absent`.
template <typename T>
T scalar_or(const Call& call, std::string_view name, const T& absent) {
  return call.has(name) ? std::get<T>(call.value(name)) : absent;
}

}  // namespace tightlane
