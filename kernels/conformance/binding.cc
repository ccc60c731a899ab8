#include "binding.h"

#include "tightlane/kernel.h"

namespace tightlane::kernels {
namespace {

DType dtype_of(const char* name, DLDataType type) {
  const std::string given = type_name(type);
  for (int index = 0; index < kDTypeCount; ++index) {
    if (dtype_name(static_cast<DType>(index)) == given) return static_cast<DType>(index);
  }
  throw Unsupported(std::string(name) + " is " + given + ", which no kernel takes");
}

}  // namespace

Tensor Arguments::tensor(const char* name) const {
  static_assert(Tensor::kMaxRank == View<>::kMaxRank);
  const View<> given = call_.tensor(name);
  Tensor tensor = {.data = given.data, .dtype = dtype_of(name, given.dtype), .rank = given.rank};
  std::ranges::copy(given.shape, tensor.shape);
  std::ranges::copy(given.strides, tensor.strides);
  return tensor;
}

std::optional<Tensor> Arguments::optional_tensor(const char* name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

int64_t Arguments::integer(const char* name) const { return call_.integer(name); }

bool Arguments::boolean(const char* name) const { return call_.boolean(name); }

float Arguments::real(const char* name) const { return static_cast<float>(call_.real(name)); }

std::optional<float> Arguments::optional_real(const char* name) const {
  return has(name) ? std::optional(real(name)) : std::nullopt;
}

Fp8Format Arguments::fp8_format(const char* name) const {
  return static_cast<Fp8Format>(
      text_index(name, {"none", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"}));
}

bool Arguments::has(const char* name) const { return call_.has(name); }

Stream Arguments::stream() const { return call_.stream(); }

int Arguments::text_index(const char* name, std::initializer_list<const char*> texts) const {
  const std::string_view given = call_.text(name);
  const auto* found = std::find(texts.begin(), texts.end(), given);
  if (found != texts.end()) return static_cast<int>(found - texts.begin());
  throw Unsupported(std::string(name) + " is \"" + std::string(given) + "\"" +
                    detail::suggest(given, {texts.begin(), texts.end()}));
}

bool add_to_module(const char* name, const char* op, const char* declaration,
                   Status (*run)(Arguments&), int64_t (*workspace_size)(Arguments&)) {
  Kernel kernel{.name = name, .op = op, .declaration = declaration};
  kernel.run = [run](const Call& call) {
    Arguments arguments(call);
    require(run(arguments));
  };
  if (workspace_size != nullptr) {
    kernel.workspace_bytes = [workspace_size](const Call& call) {
      Arguments arguments(call);
      return workspace_size(arguments);
    };
  }
  return tightlane::declare(std::move(kernel));
}

}  // namespace tightlane::kernels
