// Puts functions of the kernel library behind Tightlane's C ABI.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "tightlane/abi.h"
#include "tightlane/kernels/fp8_format.h"
#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"

// A declaration in JSON, with the promises that every kernel of the library makes. `members` is a
// string literal that holds the object's other members.
#define TIGHTLANE_DECLARATION(members) \
  TIGHTLANE_PROMISES(members R"(, "precision": {"intermediate": "float32"})")

// For a kernel that rounds intermediate values to the activation type, as matrix cores need.
#define TIGHTLANE_DECLARATION_ROUNDING_TO_ACT(members) \
  TIGHTLANE_PROMISES(members R"(, "precision": {"products": "exact"})")

#define TIGHTLANE_PROMISES(members) \
  "{" members R"(, "validates": true, "deterministic": true, "batch_invariant": true})"

namespace tightlane::kernels {

// The arguments of one call, by name. One that is missing or mistyped reads as an empty value, and
// makes `invoke` refuse the call.
class Arguments {
 public:
  explicit Arguments(const TightlaneCall& call) : call_(call) {}

  Tensor tensor(const char* name);
  std::optional<Tensor> optional_tensor(const char* name);
  int64_t integer(const char* name);
  bool boolean(const char* name);
  float real(const char* name);
  std::optional<float> optional_real(const char* name);
  Fp8Format fp8_format(const char* name);
  bool has(const char* name) const { return find(name) != nullptr; }

  // `texts` names the enumeration's values in order. If the argument is absent it is the first.
  template <class Enum>
  Enum optional_enum(const char* name, std::initializer_list<const char*> texts) {
    return static_cast<Enum>(find(name) != nullptr ? text_index(name, texts) : 0);
  }

  template <class Args>
  Status invoke(Status (*op)(const Args&, Stream), const Args& args) const {
    return status_.ok() ? op(args, call_.stream) : status_;
  }

  template <class Args>
  Status invoke(Status (*host_op)(const Args&), const Args& args) const {
    return status_.ok() ? host_op(args) : status_;
  }

 private:
  const TightlaneArgument* find(const char* name) const;
  const TightlaneArgument* require(const char* name, TightlaneKind kind);
  int text_index(const char* name, std::initializer_list<const char*> texts);
  void refuse(const Status& status);

  const TightlaneCall& call_;
  Status status_;
};

// Copies the message to the caller, and gives the TightlaneStatus.
int32_t report(const Status& status, const TightlaneCall& call);

// Defined in entry.cc. Always true.
bool add_to_module(const TightlaneKernel& kernel);

// Initialise a constant with this to put a kernel in the module that its file is linked into.
template <Status (*kRun)(Arguments&)>
bool declare(const char* name, const char* op, const char* declaration,
             int64_t (*workspace_size)(const TightlaneCall*) = nullptr) {
  const auto run = [](const TightlaneCall* call) {
    Arguments arguments(*call);
    return report(kRun(arguments), *call);
  };
  return add_to_module({name, op, declaration, run, workspace_size});
}

// For a kernel that has its op's name.
template <Status (*kRun)(Arguments&)>
bool declare(const char* op, const char* declaration) {
  return declare<kRun>(op, op, declaration);
}

// For a kernel whose Args have a `workspace` and a workspace_bytes. kBind fills in the rest.
template <auto kBind, auto kOp>
bool declare_with_workspace(const char* op, const char* declaration) {
  constexpr auto kRun = +[](Arguments& in) {
    auto args = kBind(in);
    args.workspace = in.tensor("workspace");
    return in.invoke(kOp, args);
  };
  return declare<kRun>(op, op, declaration, [](const TightlaneCall* call) {
    Arguments arguments(*call);
    return workspace_bytes(kBind(arguments));
  });
}

}  // namespace tightlane::kernels
