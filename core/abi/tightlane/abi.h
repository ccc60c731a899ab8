/* The C interface between a module of kernels and the worker that loads it. */
#ifndef TIGHTLANE_ABI_H_
#define TIGHTLANE_ABI_H_

#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(performance-enum-size): C has no sized enums. */

#define TIGHTLANE_ABI_VERSION 1
#define TIGHTLANE_MESSAGE_BYTES 256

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
  kTightlaneFailed   /* A launch failed. */
};

/* NOLINTEND(performance-enum-size) */

typedef struct TightlaneArgument {
  const char* name;
  int32_t kind;    /* A TightlaneKind: it says which field below is set. */
  DLTensor tensor; /* Strides are always given, byte_offset is 0, data is null if empty. */
  int64_t integer; /* Booleans too. */
  double real;
  const char* text; /* Enumerations, by name. */
} TightlaneArgument;

typedef struct TightlaneCall {
  const TightlaneArgument* arguments; /* An absent optional argument is not listed. */
  int32_t argument_count;
  void* stream;  /* All device work goes here. It may be capturing a graph. */
  char* message; /* TIGHTLANE_MESSAGE_BYTES for the cause of a refusal or failure. */
} TightlaneCall;

typedef struct TightlaneKernel {
  const char* name;
  const char* op;
  const char* declaration;                   /* A JSON object; see docs/adding-an-op.md. */
  int32_t (*run)(const TightlaneCall* call); /* Returns a TightlaneStatus. */
  /* May be null. Sees shapes and scalars only. `run` then gets a 256-byte aligned uint8
   * tensor of this size, named "workspace". */
  int64_t (*workspace_bytes)(const TightlaneCall* call);
} TightlaneKernel;

typedef struct TightlaneModule {
  int32_t abi_version;
  const char* device; /* "cpu", "cpu64", "cuda" or "hip". */
  const TightlaneKernel* kernels;
  int32_t kernel_count;
} TightlaneModule;

/* The one symbol that a module exports. */
const TightlaneModule* tightlane_module(void);

#ifdef __cplusplus
}
#endif

#endif /* TIGHTLANE_ABI_H_ */
