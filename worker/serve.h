// A worker's life. The `worker` program calls it, and so does Python, through `worker.so`.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "tightlane/abi.h"

namespace tightlane {

// Gives the kernels of a source that is not a shared library, or throws. The module lasts.
using SourceLoader = std::function<const TightlaneModule*(const std::string& source)>;

}  // namespace tightlane

extern "C" {

// Returns an exit status once the program has gone.
int tightlane_serve(const std::string& device, std::span<const std::string> sources,
                    const tightlane::SourceLoader& load);

// The rest is for use while it serves, from any thread.

// Then it has no device, so it runs no kernel and cannot allocate.
bool tightlane_runs_references();

// The kernel is being compiled, and has not hung.
void tightlane_keep_alive();

// See `Allocations`. These two have the form of PyTorch's pluggable allocator.
void* tightlane_allocate(std::size_t bytes, int device, void* stream);
void tightlane_release(void* memory, std::size_t bytes, int device, void* stream);

void* tightlane_allocate_on_host(std::size_t bytes);
void tightlane_release_on_host(void* memory);
std::size_t tightlane_size_on_host(void* memory);
}
