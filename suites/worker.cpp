#include "suites/worker.h"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "suites/own_ops.h"

namespace tightlane {
namespace {

constexpr std::chrono::seconds kStartPatience{120};
// The slowest that a correct kernel is expected to work, on a busy machine's CPU executor.
constexpr double kLeastBytesPerSecond = 1e6;

std::filesystem::path worker_program(const std::string& device) {
  return home_directory() / device / "worker";
}

struct NoInterpreter : Error {
  using Error::Error;
};

std::string interpreter() {
  const char* chosen = std::getenv("TIGHTLANE_PYTHON");
  return chosen != nullptr ? chosen : "python3";
}

// An interpreter loads the worker as a library. All of a run's are forked from one.
std::unique_ptr<Child> python_worker(const std::vector<std::string>& arguments,
                                     const SharedMemory& memory) {
  try {
    static const ForkServer server(interpreter(),
                                   {"-u", (home_directory() / "worker.py").string()});
    return std::make_unique<Child>(server, arguments, memory);
  } catch (const Error& cause) {
    throw NoInterpreter("no worker starts under {} ({}); TIGHTLANE_PYTHON names another Python",
                        interpreter(), cause.what());
  }
}

// The worker knows a compiled source only by its library in the cache.
std::string naming_sources(std::string text, const Target& target) {
  for (const Module& module : target.modules) {
    const std::string built = module.built.string();
    for (std::size_t at = 0; !built.empty() && (at = text.find(built)) != std::string::npos;)
      text.replace(at, built.size(), module.label());
  }
  return text;
}

}  // namespace

void Worker::start() {
  if (child_) return;
  std::vector<std::string> arguments{target_.device};
  for (const Module& module : target_.modules) {
    arguments.push_back(module.engine.empty() ? absolute(module.loaded()).string()
                                              : "engine:" + module.engine);
  }
  control().last_words.assign({});
  child_ = std::ranges::any_of(target_.modules, &Module::is_python)
               ? python_worker(arguments, memory_)
               : std::make_unique<Child>(worker_program(target_.device), arguments, memory_);
  const std::optional<Death> death = await(kStartPatience);
  if (!death) return;
  std::vector<std::string> sources;
  for (const Module& module : target_.modules) {
    if (module.is_users) sources.push_back(module.label());
  }
  if (control().last_words.view().empty() && !sources.empty())
    throw Error("{}, while loading {}", death->cause, fmt::join(sources, ", "));
  throw Error("{}", naming_sources(death->cause, target_));
}

std::optional<Death> Worker::await(std::chrono::duration<double> patience) {
  patience = std::min<std::chrono::duration<double>>(patience, std::chrono::hours(24));
  const auto has_progressed = [&pulse = control().pulse, last = control().pulse.load()]() mutable {
    return std::exchange(last, pulse) != pulse;
  };
  const Child::Reply reply =
      child_->await_turn(ceil<std::chrono::milliseconds>(patience), has_progressed);
  if (reply == Child::Reply::kDone) return std::nullopt;
  Death death{true, fmt::format("it did not end within {:.3g} s", patience.count())};
  if (reply == Child::Reply::kDied) {
    death = {false, "the worker " + child_->cause_of_death()};
    if (!control().last_words.view().empty()) death.cause = control().last_words.view();
  }
  child_.reset();
  return death;
}

std::string Worker::device_name() {
  start();
  return std::string(control().device_name.view());
}

std::string_view Worker::announcement() {
  start();
  const auto* text = reinterpret_cast<const char*>(memory_.data() + wire::kAnnouncementOffset);
  return {text, text + control().announced_bytes};
}

std::string Worker::architecture() { return nlohmann::json::parse(announcement())["architecture"]; }

std::vector<Kernel> Worker::kernels() {
  std::vector<Kernel> kernels;
  const auto announced = nlohmann::json::parse(announcement());
  for (const auto& entry : announced["ops"])
    adopt_op(entry["name"], entry["declaration"], target_, target_.modules.at(entry["module"]));
  for (const auto& entry : announced["kernels"]) {
    Kernel& kernel = kernels.emplace_back(declare_kernel(
        entry["name"], static_cast<int>(kernels.size()), target_.modules.at(entry["module"]),
        entry["op"].get<std::string>(), entry["declaration"].get<std::string>()));
    Declaration& declared = kernel.declaration;
    if (declared.device == "cuda" && !target_.is_gpu() && !kernel.runs_on_host())
      declared.unavailable = "it is declared for a GPU, and this run has device " + target_.device;
  }
  return kernels;
}

std::optional<Death> Worker::run() {
  start();
  const double rate = kLeastBytesPerSecond * (target_.is_gpu() ? 50 : 1);
  const std::chrono::duration<double> allowance(static_cast<double>(control().device_bytes) / rate);
  child_->give_turn();
  return await(target_.timeout + allowance);
}

std::string Worker::why_absent() {
  try {
    start();
    return {};
  } catch (const Error& cause) {
    // A worker names its device as soon as it has opened it.
    if (!control().device_name.view().empty()) throw;
    return cause.what();
  }
}

std::string why_not_built(const std::string& device) {
  if (exists(worker_program(device))) return {};
  return fmt::format(
      "this build lacks it; TIGHTLANE_PRESET={} scripts/run.sh adds it, or see docs/install.md",
      device);
}

}  // namespace tightlane
