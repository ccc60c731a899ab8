#include "binding.h"

#include <cstdio>
#include <cstring>

namespace tightlane::kernels {
namespace {

struct TypeCode {
  int code;
  DType dtype;
};

constexpr TypeCode kTypeCodes[] = {
    {kTightlaneBool, DType::kBool},
    {kDLUInt, DType::kUint8},
    {kDLInt, DType::kInt32},
    {kDLInt, DType::kInt64},
    {kDLBfloat, DType::kBFloat16},
    {kDLFloat, DType::kFloat16},
    {kDLFloat, DType::kFloat32},
    {kDLFloat, DType::kFloat64},
    {kTightlaneE4m3fn, DType::kE4m3fn},
    {kTightlaneE4m3fnuz, DType::kE4m3fnuz},
    {kTightlaneE5m2, DType::kE5m2},
    {kTightlaneE5m2fnuz, DType::kE5m2fnuz},
};

std::optional<DType> dtype_of(DLDataType type) {
  for (const auto& [code, dtype] : kTypeCodes) {
    if (type.code == code && type.bits == 8 * dtype_bytes(dtype) && type.lanes == 1) return dtype;
  }
  return std::nullopt;
}

}  // namespace

Tensor Arguments::tensor(const char* name) {
  const TightlaneArgument* argument = require(name, kTightlaneTensor);
  if (argument == nullptr) return {};
  const DLTensor& given = argument->tensor;
  const std::optional<DType> dtype = dtype_of(given.dtype);
  if (!dtype) {
    refuse(Status::refused("%s has DLPack type code %d with %d bits, which no kernel takes", name,
                           given.dtype.code, given.dtype.bits));
    return {};
  }
  // The library refuses a rank above its limit.
  Tensor tensor = {.data = given.data, .dtype = *dtype, .rank = given.ndim};
  for (int axis = 0; axis < given.ndim && axis < Tensor::kMaxRank; ++axis) {
    tensor.shape[axis] = given.shape[axis];
    tensor.strides[axis] = given.strides[axis];
  }
  return tensor;
}

std::optional<Tensor> Arguments::optional_tensor(const char* name) {
  if (find(name) == nullptr) return std::nullopt;
  return tensor(name);
}

int64_t Arguments::integer(const char* name) {
  const TightlaneArgument* argument = require(name, kTightlaneInteger);
  return argument != nullptr ? argument->integer : 0;
}

bool Arguments::boolean(const char* name) { return integer(name) != 0; }

float Arguments::real(const char* name) {
  const TightlaneArgument* argument = require(name, kTightlaneReal);
  return argument != nullptr ? static_cast<float>(argument->real) : 0.0f;
}

std::optional<float> Arguments::optional_real(const char* name) {
  if (find(name) == nullptr) return std::nullopt;
  return real(name);
}

Fp8Format Arguments::fp8_format(const char* name) {
  return static_cast<Fp8Format>(
      text_index(name, {"none", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"}));
}

const TightlaneArgument* Arguments::find(const char* name) const {
  for (int32_t i = 0; i < call_.argument_count; ++i) {
    if (std::strcmp(call_.arguments[i].name, name) == 0) return &call_.arguments[i];
  }
  return nullptr;
}

const TightlaneArgument* Arguments::require(const char* name, TightlaneKind kind) {
  constexpr const char* kKinds[] = {"a tensor", "an integer", "a real number", "text"};
  const TightlaneArgument* argument = find(name);
  if (argument != nullptr && argument->kind == kind) return argument;
  refuse(Status::refused("%s is %s; expected %s", name,
                         argument == nullptr ? "missing" : "of another kind", kKinds[kind]));
  return nullptr;
}

int Arguments::text_index(const char* name, std::initializer_list<const char*> texts) {
  const TightlaneArgument* argument = require(name, kTightlaneText);
  if (argument == nullptr) return 0;
  char allowed[TIGHTLANE_MESSAGE_BYTES] = "";
  int index = 0;
  for (const char* text : texts) {
    if (std::strcmp(text, argument->text) == 0) return index;
    const size_t used = std::strlen(allowed);
    std::snprintf(allowed + used, sizeof(allowed) - used, " %s", text);
    ++index;
  }
  refuse(Status::refused("%s is \"%s\"; expected one of:%s", name, argument->text, allowed));
  return 0;
}

void Arguments::refuse(const Status& status) {
  if (status_.ok()) status_ = status;
}

int32_t report(const Status& status, const TightlaneCall& call) {
  if (status.ok()) return kTightlaneOk;
  std::snprintf(call.message, TIGHTLANE_MESSAGE_BYTES, "%s", status.message());
  return status.code() == Status::Code::kRefused ? kTightlaneRefused : kTightlaneFailed;
}

}  // namespace tightlane::kernels
