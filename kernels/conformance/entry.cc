// Names a module's device. Its declarations are compiled once for all devices, so they cannot.
#include "tightlane/kernel.h"

namespace {

const bool kNamed = (tightlane::Registry::of_this_module().set_device(TIGHTLANE_DEVICE_NAME), true);

}  // namespace
