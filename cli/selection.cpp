#include "cli/selection.h"

#include <fnmatch.h>

#include <algorithm>

#include "cli/native_source.h"
#include "core/error.h"
#include "core/files.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

// Keeps the items that match any glob, or all if there is none.
template <typename T, typename Name>
void keep_matching(std::vector<T>& items, const std::vector<std::string>& globs,
                   std::string_view noun, const Name& name_of_item) {
  const auto matches = [&](const std::string& glob, const T& item) {
    return fnmatch(glob.c_str(), name_of_item(item).c_str(), 0) == 0;
  };
  for (const std::string& glob : globs) {
    if (std::ranges::none_of(items, [&](const T& item) { return matches(glob, item); })) {
      throw Error("--{0} {1} matches no {0} of this run{2}", noun, glob,
                  suggestion(glob, items, name_of_item));
    }
  }
  std::erase_if(items, [&](const T& item) {
    return !globs.empty() &&
           std::ranges::none_of(globs, [&](const auto& glob) { return matches(glob, item); });
  });
}

std::filesystem::path in_tree_module(const std::string& device) {
  return home_directory() / device / "kernels.so";
}

bool has_users_kernels(const Options& options) {
  return !options.sources.empty() || !options.engines.empty();
}

void check_source(const std::filesystem::path& source) {
  if (!exists(source)) throw Error("the source {} does not exist", source.string());
  const auto loaded_as_they_are = {".so", ".py", ".pickle"};
  if (!is_compiled(source) && std::ranges::count(loaded_as_they_are, source.extension()) == 0)
    throw Error("cannot use {}: a SOURCE is a .py, .cu, .hip, .cc, .cpp, .c or .so file",
                source.string());
}

std::vector<Module> modules_for(const std::string& device, const std::string& architecture,
                                const Options& options) {
  if (!options.defects.empty()) {
    if (has_users_kernels(options))
      throw Error("--defect names copies of in-tree kernels, so it takes no SOURCE");
    std::vector<Module> modules = defect_modules(device);
    keep_matching(modules, options.defects, "defect",
                  [](const Module& module) { return module.defect; });
    return modules;
  }
  if (!has_users_kernels(options)) return {{in_tree_module(device)}};
  std::vector<Module> modules;
  modules.reserve(options.sources.size() + options.engines.size());
  for (const std::filesystem::path& source : options.sources) {
    modules.push_back(is_compiled(source) ? compiled_module(source, options, device, architecture)
                                          : Module{.path = source, .is_users = true});
  }
  for (const std::string& engine : options.engines)
    modules.push_back({.is_users = true, .engine = engine});
  return modules;
}

// It holds for each kernel whose op has all the sizes that it names.
void state_deployment(std::vector<Kernel>& kernels, const Formula& deploy) {
  if (deploy.empty()) return;
  bool applies = false;
  for (Kernel& kernel : kernels) {
    const std::vector<std::string> known = size_names(kernel.schema());
    const auto is_known = [&](const std::string& name) {
      return std::ranges::count(known, name) > 0;
    };
    if (!std::ranges::all_of(deploy.names(), is_known)) continue;
    kernel.declaration.deploy = deploy;
    applies = true;
  }
  if (!applies) check_sizes(kernels.front().schema(), deploy);
}

std::unique_ptr<Worker> worker_for(const std::string& device, const Options& options) {
  std::string architecture;
  if (std::ranges::any_of(options.sources, is_compiled)) {
    auto empty = std::make_unique<Worker>(Target{device});
    if (!empty->why_absent().empty()) return empty;  // Nothing is built for an absent device.
    architecture = empty->architecture();
  }
  std::vector<Module> modules = modules_for(device, architecture, options);
  if (!options.defects.empty() || has_users_kernels(options))
    modules.push_back({.path = in_tree_module(device), .is_partner = true});
  return std::make_unique<Worker>(
      Target{device, modules, std::chrono::duration<double>(options.timeout_seconds)});
}

}  // namespace

std::vector<Module> defect_modules(const std::string& device) {
  std::vector<Module> modules;
  for (const auto& path : files_under(home_directory() / device / "defects", ".so")) {
    modules.push_back({path, path.stem().string()});
  }
  return modules;
}

std::unique_ptr<Worker> start_worker(const Options& options) {
  std::ranges::for_each(options.sources, check_source);
  const std::vector<std::string> devices =
      options.device == "auto" ? devices_suited_to(options) : std::vector{options.device};
  for (const std::string& device : devices) {
    std::string absence = why_not_built(device);
    if (absence.empty()) {
      std::unique_ptr<Worker> worker = worker_for(device, options);
      absence = worker->why_absent();
      if (absence.empty()) return worker;
    }
    if (device == devices.back() || device == "cpu")
      throw Error("device {} is absent: {}", device, absence);
  }
  return nullptr;
}

std::vector<Kernel> select_kernels(Worker& worker, const Options& options) {
  std::vector<Kernel> kernels = worker.kernels();
  std::erase_if(kernels, [](const Kernel& kernel) { return kernel.module.is_partner; });
  if (kernels.empty()) throw Error("the sources declare an op, but no kernel");
  keep_matching(kernels, options.ops, "op",
                [](const Kernel& kernel) { return kernel.schema().name; });
  keep_matching(kernels, options.kernels, "kernel",
                [](const Kernel& kernel) { return kernel.name; });
  for (const Kernel& kernel : kernels) {
    const auto is_twin = [&](const Kernel& other) {
      return other.name == kernel.name && other.module.defect == kernel.module.defect;
    };
    if (std::ranges::count_if(kernels, is_twin) > 1)
      throw Error("two kernels are named {}", kernel.name);
  }
  state_deployment(kernels, Formula(options.deploy));
  return kernels;
}

}  // namespace tightlane
