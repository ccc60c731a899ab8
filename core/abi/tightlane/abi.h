/* The C interface between a module of kernels and the worker that loads it. */
#ifndef TIGHTLANE_ABI_H_
#define TIGHTLANE_ABI_H_

#include <stdint.h>

#include "dlpack/dlpack.h" /* An install has it beside this file. */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(performance-enum-size): C has no sized enums. */

#define TIGHTLANE_ABI_VERSION 2
#define TIGHTLANE_MESSAGE_BYTES 512
#define TIGHTLANE_SETTINGS_BYTES 4096

/* DLPack type codes that its 0.6 header lacks. */
enum TightlaneTypeCode {
  kTightlaneBool = 6,
  kTightlaneE4m3fn = 10,
  kTightlaneE4m3fnuz = 11,
  kTightlaneE5m2 = 12,
  kTightlaneE5m2fnuz = 13
};

enum TightlaneKind { kTightlaneTensor, kTightlaneInteger, kTightlaneReal, kTightlaneText };

enum TightlaneStatus {
  kTightlaneOk,
  kTightlaneRefused, /* Invalid or unsupported input; nothing was written. */
  kTightlaneFailed,  /* A launch failed. */
  kTightlaneNotRun   /* Other code did the work, as after a fallback, so nothing is judged. */
};

/* NOLINTEND(performance-enum-size) */

typedef struct TightlaneArgument {
  const char* name;
  int32_t kind;    /* A TightlaneKind: it says which field below is set. */
  DLTensor tensor; /* Strides are always given, byte_offset is 0, data is null if empty. */
  int64_t integer; /* Booleans too. */
  double real;
  const char* text; /* Enumerations, by name. */
  /* The tensor's contents before the call, where the host can read them at once. */
  DLTensor host;
} TightlaneArgument;

typedef struct TightlaneCall {
  const TightlaneArgument* arguments; /* An absent optional argument is not listed. */
  int32_t argument_count;
  void* stream;  /* All device work goes here. It may be capturing a graph. */
  char* message; /* TIGHTLANE_MESSAGE_BYTES for the cause of a refusal or failure. */
  void* context; /* The kernel's own. */
  /* Shared by `setup`, `plan` and `run`. `setup` finds null or an old state, which it may free. */
  void** state;
  /* A kernel with several configurations picks one by this number, and says which in `settings`
   * (TIGHTLANE_SETTINGS_BYTES of text). A stored case brings that text back. */
  uint32_t tuning;
  char* settings;
} TightlaneCall;

typedef int32_t (*TightlaneStep)(const TightlaneCall* call); /* Returns a TightlaneStatus. */

typedef struct TightlaneKernel {
  const char* name;
  const char* op;
  const char* declaration; /* A JSON object; see docs/declarations.md. */
  TightlaneStep run;

  /* The rest may be null. */

  /* Sees shapes and scalars only. `run` then gets a 256-byte aligned uint8 tensor of this size,
   * named "workspace". */
  int64_t (*workspace_bytes)(const TightlaneCall* call);
  TightlaneStep setup; /* Before each launch, and once for a graph. Never captured. */
  TightlaneStep plan;  /* Then before each launch or replay. Never captured. */
  void* context;
} TightlaneKernel;

typedef struct TightlaneModule {
  int32_t abi_version;
  const char* device; /* "cpu", "cpu64", "cuda" or "hip". */
  const TightlaneKernel* kernels;
  int32_t kernel_count;
  const struct TightlaneOp* ops; /* Those that it declares itself, if any; see op_abi.h. */
  int32_t op_count;
} TightlaneModule;

/* The one symbol that a module exports. */
const TightlaneModule* tightlane_module(void);

#ifdef __cplusplus
}
#endif

#endif /* TIGHTLANE_ABI_H_ */
