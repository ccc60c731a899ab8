// Compiled for any x86-64, and run before any other code of a build that uses AVX2.
#include <unistd.h>

#include <cstdio>

namespace {

[[gnu::constructor(101)]] void require_avx2() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v3")) return;
  std::fputs(
      "tightlane: this build needs a CPU with AVX2 and FMA (x86-64-v3). Install Tightlane from "
      "source on this machine.\n",
      stderr);
  _exit(2);
}

}  // namespace
