#pragma once

#include <exception>

namespace tightlane {

// From now on the first SIGINT, SIGTERM or SIGHUP only asks the program to stop. A second ends it.
void catch_interrupts();
// The signal's number, or 0.
int interrupt();

// Thrown where waiting any longer would keep the user waiting.
struct Interrupted : std::exception {};

// For a child: they reach the whole process group, but are the parent's to handle.
void ignore_interrupts();

}  // namespace tightlane
