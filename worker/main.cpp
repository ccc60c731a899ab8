// worker DEVICE MODULE...: holds a device and its kernels, and runs the batches that it is sent.
#include <vector>

#include "worker/serve.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  return tightlane_serve(argv[1], std::vector<std::string>(argv + 2, argv + argc), {});
}
