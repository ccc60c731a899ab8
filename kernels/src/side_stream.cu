#include "tightlane/kernels/side_stream.h"

#include "tightlane/gpu/platform.h"

namespace tightlane::kernels {

Status SideStream::fork_from(Stream caller) {
  return creation_.ok() ? order(stream_, caller) : creation_;
}

Status SideStream::join_into(Stream caller) {
  return creation_.ok() ? order(caller, stream_) : creation_;
}

#if defined(TIGHTLANE_CPU_WAVE_SIZE)

// Any address names a stream of the executor, which needs no event.
SideStream::SideStream() : stream_(static_cast<void*>(&event_)) {}
SideStream::~SideStream() = default;

Status SideStream::order(Stream waiting, Stream awaited) {
  tightlane_cpu_stream_wait(waiting, awaited);
  return {};
}

#else

#if defined(__HIP__)
#define RUNTIME(name) hip##name
#else
#define RUNTIME(name) cuda##name
#endif

namespace {

using RuntimeStream = RUNTIME(Stream_t);
using RuntimeEvent = RUNTIME(Event_t);

Status status_of(RUNTIME(Error_t) error) {
  return error == RUNTIME(Success) ? Status() : Status::failed(RUNTIME(GetErrorString)(error));
}

}  // namespace

SideStream::SideStream() {
  RuntimeStream stream = nullptr;
  creation_ = status_of(RUNTIME(StreamCreateWithFlags)(&stream, RUNTIME(StreamNonBlocking)));
  if (!creation_.ok()) return;
  stream_ = stream;
  RuntimeEvent event = nullptr;
  creation_ = status_of(RUNTIME(EventCreateWithFlags)(&event, RUNTIME(EventDisableTiming)));
  if (creation_.ok()) event_ = event;
}

// Errors are dropped: at exit the runtime may be gone already.
SideStream::~SideStream() {
  if (event_ != nullptr) (void)RUNTIME(EventDestroy)(static_cast<RuntimeEvent>(event_));
  if (stream_ != nullptr) (void)RUNTIME(StreamDestroy)(static_cast<RuntimeStream>(stream_));
}

// One event serves every wait, because a wait refers to the record that came before it.
Status SideStream::order(Stream waiting, Stream awaited) {
  const auto event = static_cast<RuntimeEvent>(event_);
  const auto error = RUNTIME(EventRecord)(event, static_cast<RuntimeStream>(awaited));
  if (error != RUNTIME(Success)) return status_of(error);
  return status_of(RUNTIME(StreamWaitEvent)(static_cast<RuntimeStream>(waiting), event, 0));
}

#undef RUNTIME

#endif

}  // namespace tightlane::kernels
