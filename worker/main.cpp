// worker DEVICE MODULE...: holds a device and its kernels, and runs the batches that it is sent.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "core/error.h"
#include "core/process.h"
#include "worker/batch_run.h"

namespace tightlane {
namespace {

wire::Control* control = nullptr;

template <std::size_t kBytes>
void announce(wire::Text<kBytes>& field, std::string_view text) {
  if (text.size() >= kBytes) {
    throw Error("`{:.40}...` is past the limit of {} bytes", text, kBytes - 1);
  }
  field.assign(text);
}

void serve(std::span<std::byte> shared, const std::string& device_name,
           std::span<const std::string> modules) {
  const std::unique_ptr<Device> device = open_device(shared);
  control->device_name.assign(device->name());
  const std::vector<LoadedKernel> kernels = load_modules(modules, device_name);
  if (kernels.size() > wire::kMaxKernels)
    throw Error("there are over {} kernels", wire::kMaxKernels);
  control->kernel_count = 0;
  for (const LoadedKernel& loaded : kernels) {
    wire::Kernel& entry = control->kernels[control->kernel_count++];
    entry.module = loaded.module;
    announce(entry.name, loaded.kernel->name);
    announce(entry.op, loaded.kernel->op);
    announce(entry.declaration, loaded.kernel->declaration);
  }
  const DLDeviceType type = device_name == "cuda"  ? kDLCUDA
                            : device_name == "hip" ? kDLROCM
                                                   : kDLCPU;
  while (yield_to_parent()) {
    run_batch(*control, &shared[wire::kDataOffset], kernels.at(control->kernel), *device, type);
    std::fflush(nullptr);  // The program ends a worker without warning.
  }
}

}  // namespace

void end_worker(std::string_view last_words) {
  control->last_words.assign(last_words);
  std::fflush(nullptr);
  _exit(1);
}

}  // namespace tightlane

int main(int argc, char** argv) {
  using namespace tightlane;
  // A faulty kernel may crash many workers, and the case file is the better record.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    if (argc < 2) throw Error("only tightlane starts a worker");
    const SharedMemory memory = SharedMemory::inherit();
    control = reinterpret_cast<wire::Control*>(memory.data());
    try {
      serve({memory.data(), wire::kSharedBytes}, argv[1],
            std::vector<std::string>(argv + 2, argv + argc));
    } catch (const std::exception& failure) {
      end_worker(failure.what());
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 2;
  }
}
