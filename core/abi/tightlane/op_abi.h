/* The C interface to an op that a module declares; see docs/own-ops.md. */
#ifndef TIGHTLANE_OP_ABI_H_
#define TIGHTLANE_OP_ABI_H_

#include "tightlane/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TIGHTLANE_REFERENCE_MESSAGE_BYTES 4096

/* `value` is what exact arithmetic gives, and any honest kernel has a number from `low` to `high`.
 * If `value` is NaN it has NaN. From -inf to inf it may have anything, NaN included. */
typedef struct TightlaneNumber {
  double value;
  double low;
  double high;
} TightlaneNumber;

/* What one operation may lose. */
typedef struct TightlaneRounding {
  double relative;
  double underflow;
  double largest;
} TightlaneRounding;

/* A scalar, or one request's part of a tensor. Positions count the elements of the whole tensor. */
typedef struct TightlanePart {
  const char* name;
  int32_t kind; /* A TightlaneKind. */
  int32_t is_float;
  int32_t is_boolean;
  int32_t is_output; /* It may be written. */
  int32_t rank;
  int64_t first;
  int64_t elements; /* Of the whole tensor. */
  const int64_t* shape;
  const int64_t* strides;
  int64_t integer;
  double real;
  const char* text;
} TightlanePart;

typedef struct TightlaneRequest TightlaneRequest;
struct TightlaneRequest {
  const TightlanePart* parts; /* An absent optional argument is not listed. */
  int32_t part_count;
  void* context; /* The op's own. */
  char* message; /* TIGHTLANE_REFERENCE_MESSAGE_BYTES for the cause of a failure. */

  /* The kernel's declared precision. */
  TightlaneRounding accumulator;
  TightlaneRounding intermediate;
  int32_t dot_bits;     /* 0 unless a dot product's running sum is narrower than the accumulator. */
  int32_t cuts_to_tf32; /* A dot product's factors may lose all but 11 significant bits. */

  /* What is never read is dead, and what is never written must stay unchanged. */
  void (*read_input)(const TightlanePart* part, const int32_t* positions, int64_t count,
                     double* values);
  /* Sees what this request has written. */
  void (*read_output)(const TightlanePart* part, const int32_t* positions, int64_t count,
                      TightlaneNumber* numbers);
  void (*write)(const TightlanePart* part, const int32_t* positions, int64_t count,
                const TightlaneNumber* numbers);

  /* Of a float dtype, "act" or a tensor argument. Else it gives -1 and writes `message`. */
  int32_t (*type_named)(const char* name);
  TightlaneRounding (*rounding_of)(int32_t type);
  double (*round_to)(int32_t type, double value); /* To nearest; NaN for what it cannot hold. */
};

/* NOLINTNEXTLINE(performance-enum-size): C has no sized enums. */
enum TightlaneReferenceStatus {
  kTightlaneReferenceOk,
  kTightlaneReferenceUndecided, /* Rounding could change its course: the result is unspecified. */
  kTightlaneReferenceFailed
};

typedef struct TightlaneOp {
  const char* name;
  const char* declaration;
  int32_t (*reference)(const TightlaneRequest* request); /* Returns a TightlaneReferenceStatus. */
  void* context;
} TightlaneOp;

#ifdef __cplusplus
}
#endif

#endif /* TIGHTLANE_OP_ABI_H_ */
