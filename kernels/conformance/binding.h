// Declares functions of the kernel library through tightlane/kernel.h, in the library's own types.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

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

// Only binding.cc includes its header, which would slow each declaration's build.
namespace tightlane {
inline namespace v2 {
class Call;
}
}  // namespace tightlane

namespace tightlane::kernels {

// The arguments of one call, by name.
class Arguments {
 public:
  explicit Arguments(const Call& call) : call_(call) {}

  Tensor tensor(const char* name) const;
  std::optional<Tensor> optional_tensor(const char* name) const;
  int64_t integer(const char* name) const;
  bool boolean(const char* name) const;
  float real(const char* name) const;
  std::optional<float> optional_real(const char* name) const;
  Fp8Format fp8_format(const char* name) const;
  bool has(const char* name) const;
  Stream stream() const;

  // `texts` names the enumeration's values in order. If the argument is absent it is the first.
  template <class Enum>
  Enum optional_enum(const char* name, std::initializer_list<const char*> texts) const {
    return static_cast<Enum>(has(name) ? text_index(name, texts) : 0);
  }

  template <class Args>
  Status invoke(Status (*op)(const Args&, Stream), const Args& args) const {
    return op(args, stream());
  }

  template <class Args>
  Status invoke(Status (*host_op)(const Args&), const Args& args) const {
    return host_op(args);
  }

 private:
  int text_index(const char* name, std::initializer_list<const char*> texts) const;

  const Call& call_;
};

// Always true. `workspace_size` may be null.
bool add_to_module(const char* name, const char* op, const char* declaration,
                   Status (*run)(Arguments&), int64_t (*workspace_size)(Arguments&));

// Initialise a constant with this to put a kernel in the module that its file is linked into.
template <Status (*kRun)(Arguments&)>
bool declare(const char* name, const char* op, const char* declaration,
             int64_t (*workspace_size)(Arguments&) = nullptr) {
  return add_to_module(name, op, declaration, kRun, workspace_size);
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
  return declare<kRun>(op, op, declaration,
                       [](Arguments& in) { return workspace_bytes(kBind(in)); });
}

}  // namespace tightlane::kernels
