// The arguments of one call, by name.
#pragma once

#include <memory>
#include <stdexcept>

#include "tightlane/suggestion.h"
#include "tightlane/view.h"

namespace tightlane {
inline namespace v2 {

// Throw it, before any write, to refuse a call. Any other exception is a finding.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws unless a `kernels::Status`, as `gpu::launch` and the kernel library return, is ok.
template <class Status>
void require(const Status& status) {
  if (status.code() == Status::Code::kRefused) throw Unsupported(status.message());
  if (!status.ok()) throw std::runtime_error(status.message());
}

class Call {
 public:
  // It becomes a cudaStream_t, a hipStream_t or a void*.
  struct Stream {
    void* handle;

    template <class T>
    operator T*() const {
      return static_cast<T*>(handle);
    }
  };

  // With no `declared` names, any name may be asked for.
  Call(const TightlaneCall& raw, const std::vector<std::string>& declared)
      : raw_(raw), declared_(declared) {}

  const TightlaneCall& raw() const { return raw_; }

  // All device work goes here. It may be capturing a graph.
  Stream stream() const { return {raw_.stream}; }

  // False for an optional argument that this call lacks.
  bool has(std::string_view name) const { return find(name) != nullptr; }

  // Refuses the call unless the elements are of type T.
  template <class T = void>
  View<T> tensor(std::string_view name) const {
    return view<T>(name, get(name, kTightlaneTensor).tensor);
  }

  // Its data is null if it is absent.
  template <class T = void>
  View<T> optional_tensor(std::string_view name) const {
    return has(name) ? tensor<T>(name) : View<T>();
  }

  // The contents before the call, in host memory. It is for `setup` and `plan`.
  template <class T = void>
  View<const T> host(std::string_view name) const {
    return view<const T>(name, get(name, kTightlaneTensor).host);
  }

  int64_t integer(std::string_view name) const { return get(name, kTightlaneInteger).integer; }
  bool boolean(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const { return get(name, kTightlaneReal).real; }
  std::string_view text(std::string_view name) const { return get(name, kTightlaneText).text; }

  // Calls `function` with a value of that one of `Types` which the tensor holds, or refuses.
  template <class... Types, class Function>
  void with_type_of(std::string_view name, Function function) const {
    const DLDataType type = get(name, kTightlaneTensor).tensor.dtype;
    if (!((is_type<Types>(type) && (function(Types{}), true)) || ...))
      refuse_type(name, type, {data_type<Types>()...});
  }

  // What `setup`, `plan` and `run` share. It starts as T(), and again before each `setup`.
  template <class T>
  T& state() const {
    if (*raw_.state == nullptr) *raw_.state = static_cast<AnyState*>(new State<T>());
    auto* kept = dynamic_cast<State<T>*>(static_cast<AnyState*>(*raw_.state));
    if (kept == nullptr) throw std::logic_error("the kernel asks for its state as two types");
    return kept->value;
  }

  void drop_state() const { delete static_cast<AnyState*>(std::exchange(*raw_.state, nullptr)); }

 private:
  struct AnyState {
    virtual ~AnyState() = default;
  };
  template <class T>
  struct State : AnyState {
    T value{};
  };

  static std::string quoted(std::string_view name) { return "`" + std::string(name) + "`"; }

  const TightlaneArgument* find(std::string_view name) const {
    for (int32_t index = 0; index < raw_.argument_count; ++index) {
      if (raw_.arguments[index].name == name) return &raw_.arguments[index];
    }
    if (declared_.empty() || std::count(declared_.begin(), declared_.end(), name) > 0)
      return nullptr;
    throw std::logic_error(quoted(name) + " is not among the kernel's arguments" +
                           detail::suggest(name, declared_));
  }

  const TightlaneArgument& get(std::string_view name, TightlaneKind kind) const {
    static constexpr const char* kKinds[] = {"a tensor", "an integer", "a real number", "text"};
    const TightlaneArgument* argument = find(name);
    if (argument == nullptr)
      throw Unsupported(quoted(name) + " is absent; a kernel that needs it declares it `required`");
    if (argument->kind != kind) {
      throw std::logic_error(quoted(name) + " is " + kKinds[argument->kind] +
                             ", but the kernel reads it as " + kKinds[kind]);
    }
    return *argument;
  }

  [[noreturn]] static void refuse_type(std::string_view name, DLDataType type,
                                       std::initializer_list<DLDataType> wanted) {
    std::string names;
    for (const DLDataType each : wanted) names += (names.empty() ? "" : " or ") + type_name(each);
    throw Unsupported(quoted(name) + " is " + type_name(type) + ", but the kernel reads it as " +
                      names);
  }

  template <class T>
  static View<T> view(std::string_view name, const DLTensor& tensor) {
    if constexpr (!std::is_void_v<T>) {
      if (!is_type<T>(tensor.dtype)) refuse_type(name, tensor.dtype, {data_type<T>()});
    }
    if (tensor.ndim > View<T>::kMaxRank) throw Unsupported(quoted(name) + " has too many axes");
    View<T> result{static_cast<T*>(tensor.data), tensor.dtype, tensor.ndim};
    std::copy_n(tensor.shape, tensor.ndim, result.shape);
    std::copy_n(tensor.strides, tensor.ndim, result.strides);
    return result;
  }

  const TightlaneCall& raw_;
  const std::vector<std::string>& declared_;
};

}  // namespace v2
}  // namespace tightlane
