/* What kernel source calls when it is compiled as host code. The CPU worker defines these. */
#ifndef TIGHTLANE_CPU_EXECUTOR_H_
#define TIGHTLANE_CPU_EXECUTOR_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TightlaneDim3 {
  uint32_t x, y, z;
} TightlaneDim3;

typedef struct TightlaneCpuLaunch {
  TightlaneDim3 grid;
  TightlaneDim3 block;
  size_t shared_bytes; /* Dynamic shared memory. */
  int32_t wave_size;
  void (*body)(const void* closure); /* Runs once a thread. */
  const void* closure;               /* Copied bytewise, as a GPU copies kernel parameters. */
  size_t closure_bytes;
} TightlaneCpuLaunch;

/* Returns null, or why a GPU would refuse the launch. */
const char* tightlane_cpu_launch(const TightlaneCpuLaunch* launch, void* stream);

/* Any non-null pointer names a stream. Later work on `waiting` runs after all work so far on
 * `awaited`; with no such wait, a stream's work may run as late as the end of the call's step. */
void tightlane_cpu_stream_wait(void* waiting, void* awaited);

/* Fixed for a thread's whole life, so the compiler may merge the calls. */
__attribute__((const)) TightlaneDim3 tightlane_cpu_thread_index(void);
__attribute__((const)) TightlaneDim3 tightlane_cpu_block_index(void);
__attribute__((const)) TightlaneDim3 tightlane_cpu_block_size(void);
__attribute__((const)) TightlaneDim3 tightlane_cpu_grid_size(void);
__attribute__((const)) void* tightlane_cpu_dynamic_shared(void);

/* Waits for every thread of the block that has not returned. */
void tightlane_cpu_barrier(void);

/* Waits for every lane of the wave that has not returned, then gives what each lane passed,
 * indexed by lane. The values hold until this thread's next exchange. Shuffles, votes and wave
 * reductions are built on it. */
const uint64_t* tightlane_cpu_exchange(uint64_t value);

#ifdef __cplusplus
}
#endif

#endif /* TIGHTLANE_CPU_EXECUTOR_H_ */
