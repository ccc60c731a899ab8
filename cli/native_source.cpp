#include "cli/native_source.h"

#include <algorithm>

#include "core/error.h"
#include "suites/worker.h"

namespace tightlane {
namespace {

using Devices = std::vector<std::string>;

const Devices kByPreference{"cuda", "hip", "cpu", "cpu64"};

bool loads_on(const std::string& device, const std::filesystem::path& module) {
  try {
    return why_not_built(device).empty() &&
           Worker({.device = device, .modules = {{.path = module}}}).why_absent().empty();
  } catch (const Error&) {
    return false;
  }
}

// If none can load it, the CPU's worker is the one that can say why.
std::string device_of_module(const std::filesystem::path& module) {
  const auto found =
      std::ranges::find_if(kDevices, [&](const auto& device) { return loads_on(device, module); });
  return found == kDevices.end() ? "cpu" : *found;
}

Devices devices_for(const std::filesystem::path& source, const Recipe& recipe) {
  if (source.extension() == ".so") return {device_of_module(source)};
  if (!is_compiled(source)) return kByPreference;
  const auto involves = [&](std::string_view extension) {
    const auto has_it = [&](const auto& file) { return file.extension() == extension; };
    return has_it(source) || std::ranges::any_of(recipe.files, has_it);
  };
  if (involves(".hip")) return {"hip", "cpu", "cpu64"};
  if (involves(".cu")) return kByPreference;
  return {"cpu", "cpu64"};  // Host code would fault on a GPU's pointers.
}

}  // namespace

Devices devices_suited_to(const Options& options) {
  Devices devices = kByPreference;
  for (const std::filesystem::path& source : options.sources) {
    const Devices suited = devices_for(source, options.recipe);
    if (std::ranges::find_first_of(devices, suited) == devices.end()) {
      throw Error("{} is for device {}, and the sources before it are for {}; check them apart",
                  source.string(), suited.front(), devices.front());
    }
    std::erase_if(devices, [&](const auto& each) { return std::ranges::count(suited, each) == 0; });
  }
  return devices;
}

Module compiled_module(const std::filesystem::path& source, const Options& options,
                       const std::string& device, const std::string& architecture) {
  Recipe recipe = options.recipe;
  recipe.files.insert(recipe.files.begin(), source);
  recipe.device = device;
  recipe.architecture = architecture;
  return {.path = source, .is_users = true, .built = build_module(recipe)};
}

std::vector<std::string> build_arguments(const Recipe& recipe) {
  std::vector<std::string> words;
  const auto add = [&](const char* option, const auto& values) {
    for (const auto& value : values) words.insert(words.end(), {option, std::string(value)});
  };
  add("--with", recipe.files);
  add("-I", recipe.include_directories);
  add("-D", recipe.defines);
  add("--flag", recipe.flags);
  add("-L", recipe.library_directories);
  add("-l", recipe.libraries);
  return words;
}

}  // namespace tightlane
