#include "worker/serve.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "core/process.h"
#include "devices/host_device.h"
#include "worker/batch_run.h"
#include "worker/references.h"

namespace tightlane {
namespace {

wire::Control* control = nullptr;
// Never destroyed: a framework frees its memory as late as it likes.
Place* on_device = nullptr;
Place* on_host = nullptr;

void announce(std::span<std::byte> shared, const Loaded& all) {
  nlohmann::json announcement{{"architecture", on_device->device->architecture()},
                              {"kernels", nlohmann::json::array()},
                              {"ops", nlohmann::json::array()}};
  for (const auto& [op, module] : all.ops) {
    announcement["ops"].push_back(
        {{"module", module}, {"name", op->name}, {"declaration", op->declaration}});
  }
  for (const LoadedKernel& loaded : all.kernels) {
    announcement["kernels"].push_back({{"module", loaded.module},
                                       {"name", loaded.kernel->name},
                                       {"op", loaded.kernel->op},
                                       {"declaration", loaded.kernel->declaration}});
  }
  const std::string text =
      announcement.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::ranges::copy(std::as_bytes(std::span(text)), &shared[wire::kAnnouncementOffset]);
  control->announced_bytes = std::ssize(text);
}

void serve(std::span<std::byte> shared, const std::string& device_name,
           std::span<const std::string> sources, const SourceLoader& load) {
  on_device = new Place(open_device(shared), device_name == "cuda"  ? kDLCUDA
                                             : device_name == "hip" ? kDLROCM
                                                                    : kDLCPU);
  on_host = on_device->device->is_host() ? on_device
                                         : new Place(std::make_unique<HostDevice>(shared), kDLCPU);
  control->device_name.assign(on_device->device->name());
  Loaded loaded = load_modules(sources, device_name, load);
  announce(shared, loaded);
  while (yield_to_parent()) {
    run_batch(*control, &shared[wire::kDataOffset], loaded.kernels.at(control->kernel),
              control->on_host ? *on_host : *on_device);
    std::fflush(nullptr);  // The program ends a worker without warning.
  }
}

void serve_references(std::span<std::byte> shared, const std::string& device_name,
                      std::span<const std::string> sources, const SourceLoader& load) {
  const Loaded loaded = load_modules(sources, device_name, load);
  while (yield_to_parent()) {
    answer_question(*control, &shared[wire::kDataOffset], loaded.ops);
    std::fflush(nullptr);
  }
}

}  // namespace

void end_worker(std::string_view last_words) {
  control->last_words.assign(last_words);
  std::fflush(nullptr);
  _exit(1);
}

}  // namespace tightlane

using tightlane::control;
using tightlane::on_device;
using tightlane::on_host;

int tightlane_serve(const std::string& device, std::span<const std::string> sources,
                    const tightlane::SourceLoader& load) {
  using namespace tightlane;
  // A faulty kernel may crash many workers, and the case file is the better record.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    static const SharedMemory memory = SharedMemory::inherit();
    control = reinterpret_cast<wire::Control*>(memory.data());
    const auto run = control->runs_references ? serve_references : serve;
    run({memory.data(), wire::kSharedBytes}, device, sources, load);
    return 0;
  } catch (const std::exception& failure) {
    if (control != nullptr) end_worker(failure.what());
    std::fprintf(stderr, "only tightlane starts a worker: %s\n", failure.what());
    return 2;
  }
}

bool tightlane_runs_references() { return control->runs_references; }

void tightlane_keep_alive() { ++control->pulse; }

void* tightlane_allocate(std::size_t bytes, int /*device*/, void* stream) {
  return on_device->allocations.allocate(static_cast<std::int64_t>(bytes), stream);
}

void tightlane_release(void* memory, std::size_t /*bytes*/, int /*device*/, void* /*stream*/) {
  on_device->allocations.release(memory);
}

void* tightlane_allocate_on_host(std::size_t bytes) {
  return on_host->allocations.allocate(static_cast<std::int64_t>(bytes), nullptr);
}

void tightlane_release_on_host(void* memory) { on_host->allocations.release(memory); }

std::size_t tightlane_size_on_host(void* memory) { return on_host->allocations.size_of(memory); }
