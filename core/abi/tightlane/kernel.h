// Declares kernels in C++17, CUDA or HIP; see docs/modules.md. Any file of a module may declare
// any number of them:
//
//   const bool kDeclared = tightlane::declare({
//       .name = "my_norm",
//       .op = "rms_norm",
//       .arguments = {"x", "weight", "eps", "out"},
//       .declaration = R"({"dtypes": ["float32"]})",
//       .run = [](const tightlane::Call& call) {
//         const auto x = call.tensor<const float>("x");
//         ...
//       }});
#pragma once

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

#include <cstdio>
#include <functional>
#include <list>

#include "tightlane/call.h"
#include "tightlane/op_abi.h"

namespace tightlane {
inline namespace v2 {

struct Kernel {
  using Step = std::function<void(const Call&)>;

  std::string name;
  std::string op;
  // All that it takes. An optional one that is left out is never drawn.
  std::vector<std::string> arguments = {};
  std::string declaration = "{}";  // A JSON object; see docs/declarations.md.

  // It sees shapes and scalars only. The steps then get a uint8 tensor named "workspace".
  std::function<int64_t(const Call&)> workspace_bytes = {};
  Step setup = {};  // Before each launch, and once for a graph. Never captured.
  Step plan = {};   // Then before each launch or replay. Never captured.
  Step run = {};
};

// The kernels that the files of one shared library have declared, behind the C ABI.
class Registry {
 public:
  // Clears and gives the runtime's error from a launch, or null.
  using LaunchError = const char* (*)();

  // Hidden, or the dynamic linker would give all modules the same one.
  __attribute__((visibility("hidden"))) static Registry& of_this_module() {
    static Registry registry;
    return registry;
  }

  void set_device(const char* device) { module_.device = device; }

  void add(Kernel kernel, LaunchError launch_error) {
    Entry& entry = entries_.emplace_back(Entry{std::move(kernel), launch_error});
    Kernel& kept = entry.kernel;
    if (!kept.arguments.empty()) add_arguments_to_declaration(kept);
    table_.push_back({kept.name.c_str(), kept.op.c_str(), kept.declaration.c_str(),
                      kept.run ? step<&Kernel::run> : nullptr,
                      kept.workspace_bytes ? workspace_bytes : nullptr,
                      kept.setup ? step<&Kernel::setup> : nullptr,
                      kept.plan ? step<&Kernel::plan> : nullptr, &entry});
    module_.kernels = table_.data();
    module_.kernel_count = static_cast<int32_t>(table_.size());
  }

  void add(const TightlaneOp& op) {
    ops_.push_back(op);
    module_.ops = ops_.data();
    module_.op_count = static_cast<int32_t>(ops_.size());
  }

  const TightlaneModule& module() const { return module_; }

 private:
  struct Entry {
    Kernel kernel;
    LaunchError launch_error;
  };

  static void add_arguments_to_declaration(Kernel& kernel) {
    if (kernel.workspace_bytes) kernel.arguments.emplace_back("workspace");
    std::string field;
    for (const std::string& name : kernel.arguments)
      field += (field.empty() ? "\"arguments\": [\"" : ", \"") + name + "\"";
    std::string& json = kernel.declaration;
    // At the end, so that the program's report of a syntax error has the right column.
    const std::size_t brace = json.rfind('}');
    const bool has_fields = json.find('"') != std::string::npos;
    if (brace != std::string::npos) json.insert(brace, (has_fields ? ", " : "") + field + "]");
  }

  static int64_t workspace_bytes(const TightlaneCall* raw) {
    const Kernel& kernel = static_cast<const Entry*>(raw->context)->kernel;
    try {
      return kernel.workspace_bytes(Call(*raw, kernel.arguments));
    } catch (const std::exception&) {
      return 0;  // The ABI has no room for a cause here, so `step` asks again.
    }
  }

  template <Kernel::Step Kernel::* kStep>
  static int32_t step(const TightlaneCall* raw) {
    const auto& [kernel, launch_error] = *static_cast<const Entry*>(raw->context);
    const auto end = [raw](TightlaneStatus status, const char* prefix, const char* cause) {
      std::snprintf(raw->message, TIGHTLANE_MESSAGE_BYTES, "%s%s", prefix, cause);
      return status;
    };
    try {
      const Call call(*raw, kernel.arguments);
      if (kernel.workspace_bytes) kernel.workspace_bytes(call);
      if (kStep == &Kernel::setup) call.drop_state();
      launch_error();
      (kernel.*kStep)(call);
    } catch (const Unsupported& refusal) {
      return end(kTightlaneRefused, "", refusal.what());
    } catch (const std::exception& failure) {
      return end(kTightlaneFailed, "", failure.what());
    }
    const char* error = launch_error();
    return error == nullptr ? kTightlaneOk : end(kTightlaneFailed, "launch failed: ", error);
  }

  std::list<Entry> entries_;
  std::vector<TightlaneKernel> table_;
  std::vector<TightlaneOp> ops_;
  TightlaneModule module_ = {TIGHTLANE_ABI_VERSION, "cpu", nullptr, 0, nullptr, 0};
};

// Initialise a constant with this. It is static, since each file may have another compiler.
[[maybe_unused]] static bool declare(Kernel kernel) {
  Registry& registry = Registry::of_this_module();
#if defined(TIGHTLANE_DEVICE_NAME)
  registry.set_device(TIGHTLANE_DEVICE_NAME);
#elif defined(__HIP__)
  registry.set_device("hip");
#elif defined(__CUDACC__)
  registry.set_device("cuda");
#endif
  // A module has its own copy of the runtime, so the worker cannot ask it for this.
  registry.add(std::move(kernel), []() -> const char* {
#if defined(__HIP__)
    if (const hipError_t error = hipGetLastError()) return hipGetErrorString(error);
#elif defined(__CUDACC__)
    if (const cudaError_t error = cudaGetLastError()) return cudaGetErrorString(error);
#endif
    return nullptr;
  });
  return true;
}

}  // namespace v2
}  // namespace tightlane

// Weak, so that every file of a module may define it.
extern "C" __attribute__((weak, visibility("default"))) const TightlaneModule* tightlane_module() {
  return &tightlane::Registry::of_this_module().module();
}
