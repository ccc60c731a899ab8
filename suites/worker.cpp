#include "suites/worker.h"

#include "core/error.h"
#include "core/files.h"

namespace tightlane {
namespace {

constexpr std::chrono::seconds kStartPatience{120};
// The slowest that a correct kernel is expected to work, on a busy machine's CPU executor.
constexpr double kLeastBytesPerSecond = 1e6;

std::filesystem::path worker_program(const std::string& device) {
  return home_directory() / device / "worker";
}

}  // namespace

void Worker::start() {
  if (child_) return;
  std::vector<std::string> arguments{target_.device};
  for (const Module& module : target_.modules) arguments.push_back(absolute(module.path).string());
  control().last_words.assign({});
  child_ = std::make_unique<Child>(worker_program(target_.device), std::move(arguments), memory_);
  if (const std::optional<Death> death = await(kStartPatience)) throw Error("{}", death->cause);
}

std::optional<Death> Worker::await(std::chrono::duration<double> patience) {
  patience = std::min<std::chrono::duration<double>>(patience, std::chrono::hours(24));
  const Child::Reply reply = child_->await_turn(ceil<std::chrono::milliseconds>(patience));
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

std::vector<Kernel> Worker::kernels() {
  start();
  std::vector<Kernel> kernels;
  for (int index = 0; index < control().kernel_count; ++index) {
    const wire::Kernel& entry = control().kernels[index];
    kernels.push_back(declare_kernel(std::string(entry.name.view()), index,
                                     target_.modules.at(entry.module), entry.op.view(),
                                     entry.declaration.view()));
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
  return fmt::format("this build lacks it; TIGHTLANE_PRESET={} scripts/run.sh adds it", device);
}

}  // namespace tightlane
