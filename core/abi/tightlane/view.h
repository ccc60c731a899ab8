// A tensor argument with its element type.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "tightlane/abi.h"

// NOLINTBEGIN(readability-identifier-naming): the vendors' names.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __hip_bfloat16;
struct hip_bfloat16;
// NOLINTEND(readability-identifier-naming)

namespace tightlane::gpu {
struct BFloat16;
struct Float16;
}  // namespace tightlane::gpu

// The version keeps these names apart from the worker's own, and from another release's.
namespace tightlane {
inline namespace v2 {

// The DLPack type code of an element type. Specialise it for a type of your own.
template <class T>
inline constexpr int kTypeCode = std::is_same_v<T, bool>       ? int{kTightlaneBool}
                                 : std::is_floating_point_v<T> ? int{kDLFloat}
                                 : std::is_signed_v<T>         ? int{kDLInt}
                                 : std::is_unsigned_v<T>       ? int{kDLUInt}
                                                               : -1;
template <>
inline constexpr int kTypeCode<__half> = kDLFloat;
template <>
inline constexpr int kTypeCode<gpu::Float16> = kDLFloat;
template <>
inline constexpr int kTypeCode<__nv_bfloat16> = kDLBfloat;
template <>
inline constexpr int kTypeCode<__hip_bfloat16> = kDLBfloat;
template <>
inline constexpr int kTypeCode<hip_bfloat16> = kDLBfloat;
template <>
inline constexpr int kTypeCode<gpu::BFloat16> = kDLBfloat;
template <>
inline constexpr int kTypeCode<__nv_fp8_e4m3> = kTightlaneE4m3fn;
template <>
inline constexpr int kTypeCode<__nv_fp8_e5m2> = kTightlaneE5m2;

template <class T>
constexpr DLDataType data_type() {
  constexpr int kCode = kTypeCode<std::remove_cv_t<T>>;
  static_assert(kCode >= 0, "Specialise tightlane::kTypeCode for this element type.");
  return {static_cast<uint8_t>(kCode), static_cast<uint8_t>(8 * sizeof(T)), 1};
}

template <class T>
constexpr bool is_type(DLDataType type) {
  return type.code == data_type<T>().code && type.bits == data_type<T>().bits;
}

// As a declaration spells it: "bfloat16".
inline std::string type_name(DLDataType type) {
  switch (type.code) {
    case kDLInt:
      return "int" + std::to_string(type.bits);
    case kDLUInt:
      return "uint" + std::to_string(type.bits);
    case kDLFloat:
      return "float" + std::to_string(type.bits);
    case kDLBfloat:
      return "bfloat16";
    case kTightlaneBool:
      return "bool";
    case kTightlaneE4m3fn:
      return "e4m3fn";
    case kTightlaneE4m3fnuz:
      return "e4m3fnuz";
    case kTightlaneE5m2:
      return "e5m2";
    case kTightlaneE5m2fnuz:
      return "e5m2fnuz";
    default:
      return "DLPack type " + std::to_string(type.code);
  }
}

// It can be a parameter of a GPU kernel. With T = void it holds any dtype.
template <class T = void>
struct View {
  static constexpr int kMaxRank = 8;

  T* data = nullptr;  // Null if the tensor is empty or absent.
  DLDataType dtype = {};
  int rank = 0;
  int64_t shape[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};  // In elements.

  // An element. Indices that are left out are 0, so `&x(token)` is a row.
  template <class... Index>
#if defined(__CUDACC__) || defined(__HIP__)
  __attribute__((host)) __attribute__((device))
#endif
  auto&
  operator()(Index... index) const {
    int64_t offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += strides[axis++] * static_cast<int64_t>(index)), ...);
    return data[offset];
  }
};

}  // namespace v2
}  // namespace tightlane
