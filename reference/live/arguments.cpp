#include "reference/live/arguments.h"

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

const Parameter& parameter_named(const Schema& schema, const std::string& name) {
  const Parameter* parameter = schema.parameter(name);
  if (parameter == nullptr) {
    throw Error("op {} has no argument `{}`{}", schema.name, name,
                suggestion(name, schema.parameters, &Parameter::name));
  }
  return *parameter;
}

// Bytes are in the FP8 format that an option of the call names, or else in the op's first.
DType dtype_of(const Parameter& parameter, const std::string& name, const Call& scalars) {
  if (name == "uint16") return DType::kBFloat16;
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) throw Error("{} is {}, which no op takes", parameter.name, name);
  if (*dtype != DType::kUInt8 || parameter.types.names(*dtype)) return *dtype;
  for (const Argument& scalar : scalars.arguments) {
    const auto* text = std::get_if<std::string>(&scalar.value);
    const std::optional<DType> named = text != nullptr ? dtype_named(*text) : std::nullopt;
    if (named && is_fp8(*named) && parameter.types.names(*named)) return *named;
  }
  for (const DType fp8 : {DType::kE4m3fn, DType::kE4m3fnuz, DType::kE5m2, DType::kE5m2fnuz}) {
    if (parameter.types.names(fp8)) return fp8;
  }
  return *dtype;
}

// Python writes 1 for 1.0 and for True.
Value as_kind(const Value& value, Kind kind) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  if (integer != nullptr && kind == Kind::kReal) return static_cast<double>(*integer);
  if (integer != nullptr && kind == Kind::kFlag && (*integer == 0 || *integer == 1))
    return *integer == 1;
  return value;
}

}  // namespace

Call shells_of(const Schema& schema, const LiveCall& live) {
  Call call;
  for (const auto& [name, value] : live.scalars.arguments) {
    const Parameter& parameter = parameter_named(schema, name);
    if (parameter.kind == Kind::kTensor) throw Error("{} is a scalar, not a tensor", name);
    call.set(name, as_kind(value, parameter.kind));
  }
  for (const auto& [name, tensor] : live.tensors) {
    const Parameter& parameter = parameter_named(schema, name);
    if (parameter.kind != Kind::kTensor) throw Error("{} is a tensor, not a scalar", name);
    if (std::ssize(tensor.shape) > kMaxRank)
      throw Error("{} has {} axes, and a case at most {}", name, tensor.shape.size(), kMaxRank);
    call.set(name, Tensor::output(dtype_of(parameter, tensor.dtype, live.scalars), tensor.shape));
  }
  return call;
}

Tensor contents_of(const LiveTensor& live, const Tensor& shell, const Selections& kept) {
  Tensor tensor = Tensor::zeros(shell.dtype(), shell.shape());
  tensor.place(shell.placement());
  if (tensor.size() > 0) live.read(kept, tensor.mutable_bytes());
  return tensor;
}

}  // namespace tightlane
