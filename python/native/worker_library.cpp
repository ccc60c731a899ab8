#include "python/native/worker_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace tightlane {
namespace {

void* library = nullptr;

}  // namespace

void open_worker_library(const std::string& path) {
  // Global, since modules for the CPU executor find their hooks in it.
  library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) throw Error("{}", dlerror());
}

void* worker_symbol(const char* name) {
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw Error("only a worker has {}", name);
  return symbol;
}

}  // namespace tightlane
