#pragma once

#include <string>

#include "reference/op.h"

namespace tightlane {

// A call matched against its contract's schema. It refers to both.
class BoundCall {
 public:
  BoundCall(const Contract& contract, const Call& call);

  const Contract& contract() const { return contract_; }
  const Schema& schema() const { return contract_.schema; }
  const Call& call() const { return call_; }
  const Call* operator->() const { return &call_; }
  std::string_view convention(std::string_view name) const { return contract_.convention(name); }

  // As the first tensor with that axis has it; 0 if none does.
  std::int64_t size(std::string_view axis) const;
  // The number of positions on several axes together.
  std::int64_t size(const std::vector<std::string>& axes) const;
  bool has_act() const { return act_.has_value(); }
  DType act() const { return act_.value_or(DType::kFloat32); }

  // A wrong rank, shape, dtype or option; empty if there is none.
  const std::string& mismatch() const { return mismatch_; }
  // An argument that is unknown, missing or of the wrong kind: the call cannot even be made.
  const std::string& malformation() const { return malformation_; }

 private:
  void bind(const Parameter& parameter, const Value& value);
  void bind_type(const Parameter& parameter, const Tensor& tensor);
  void check_shape(const Parameter& parameter, const Tensor& tensor);
  void report(std::string mismatch);

  const Contract& contract_;
  const Call& call_;
  std::vector<std::int64_t> sizes_;
  std::optional<DType> act_;
  std::string mismatch_;
  std::string malformation_;
};

enum class Standing : std::uint8_t {
  kValid,
  kRejected,  // A validating kernel must refuse it.
  kOutside,   // It breaks a precondition, so no kernel is run on it.
};

struct Validity {
  Standing standing = Standing::kValid;
  std::string reason;
};

Validity validate(const BoundCall& bound);
Standing standing_of(const Contract& contract, const Call& call);

}  // namespace tightlane
