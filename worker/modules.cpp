#include "worker/modules.h"

#include <dlfcn.h>

#include "core/error.h"

namespace tightlane {
namespace {

// A module announces its counters from its constructors, so during `dlopen`.
std::span<std::uint8_t> announced_counters;

const TightlaneModule& open_module(const std::string& path, std::string_view device) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error("cannot load {} on device {}: {}", path, device, dlerror());
  auto* entry = reinterpret_cast<decltype(&tightlane_module)>(dlsym(library, "tightlane_module"));
  const TightlaneModule* module = entry != nullptr ? entry() : nullptr;
  if (module == nullptr) throw Error("{} declares no kernel: it lacks `tightlane_module`", path);
  if (module->abi_version != TIGHTLANE_ABI_VERSION) {
    throw Error("{} was built for ABI version {}, and this release has version {}", path,
                module->abi_version, TIGHTLANE_ABI_VERSION);
  }
  if (module->device == nullptr || module->device != device) {
    throw Error("{} was built for device {}, not {}", path,
                module->device != nullptr ? module->device : "(none)", device);
  }
  if (module->kernel_count < 1 && module->op_count < 1) throw Error("{} declares no kernel", path);
  return *module;
}

}  // namespace

Loaded load_modules(std::span<const std::string> paths, std::string_view device,
                    const SourceLoader& load) {
  Loaded loaded;
  for (int index = 0; index < std::ssize(paths); ++index) {
    announced_counters = {};
    const TightlaneModule& module = load && !paths[index].ends_with(".so")
                                        ? *load(paths[index])
                                        : open_module(paths[index], device);
    for (const TightlaneKernel& kernel : std::span(module.kernels, module.kernel_count)) {
      if (!kernel.name || !kernel.op || !kernel.declaration || !kernel.run) {
        throw Error("a kernel of {} lacks its name, op, declaration or function", paths[index]);
      }
      loaded.kernels.push_back({&kernel, index, announced_counters});
    }
    for (const TightlaneOp& op : std::span(module.ops, module.op_count)) {
      if (!op.name || !op.declaration || !op.reference)
        throw Error("an op of {} lacks its name, declaration or reference", paths[index]);
      loaded.ops.push_back({&op, index});
    }
  }
  return loaded;
}

}  // namespace tightlane

// NOLINTNEXTLINE(readability-identifier-naming): the compiler's name.
extern "C" void __sanitizer_cov_8bit_counters_init(std::uint8_t* begin, std::uint8_t* end) {
  tightlane::announced_counters = {begin, end};
}
