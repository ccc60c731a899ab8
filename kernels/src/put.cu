#include "put.h"

#include "tightlane/gpu/fp8.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 256;
constexpr int kTokensPerThread = 4;

// A PutPart as the kernel takes it. Strides are in bytes, so that a copy needs no element type.
struct Part {
  const uint8_t* source;
  int64_t source_token_stride;
  int64_t source_head_stride;
  uint8_t* target;
  int64_t target_page_stride;
  int64_t target_token_stride;
  int64_t target_head_stride;
  int64_t page_tokens;
  int64_t row_bytes;  // Of the source.
  int64_t row_vectors;
  int64_t first_vector;  // Among all vectors of one token.
  const float* scale;
  bool paged;
};

struct Params {
  Part parts[kMaxPutParts];
  int part_count;
  int64_t tokens;
  int64_t token_vectors;
  const void* slots;
  bool slots_are_64_bit;
  Fp8Format format;
};

// Where the token's first head goes, or null if the token is padding.
TIGHTLANE_DEVICE uint8_t* target_of(const Params& params, const Part& part, int64_t token) {
  if (!part.paged) return part.target + token * part.target_token_stride;
  const int64_t slot = params.slots_are_64_bit ? static_cast<const int64_t*>(params.slots)[token]
                                               : static_cast<const int32_t*>(params.slots)[token];
  if (slot < 0) return nullptr;
  return part.target + slot / part.page_tokens * part.target_page_stride +
         slot % part.page_tokens * part.target_token_stride;
}

// Bytes are copied.
TIGHTLANE_DEVICE Vector<uint8_t, kVectorBytes> convert(const Vector<uint8_t, kVectorBytes>& bytes,
                                                       float /*scale*/, Fp8Format /*format*/) {
  return bytes;
}

template <class Act, int kSize>
TIGHTLANE_DEVICE Vector<uint8_t, kSize> convert(const Vector<Act, kSize>& source, float scale,
                                                Fp8Format format) {
  Floats<kSize> values = to_floats(source);
  if (scale != 1.0f) {
    // Multiplying by 1 / scale rounds twice, and gives another code near a tie.
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) values[i] = divide(values[i], scale);
  }
  return to_fp8(values, format);
}

// Split:     a thread takes the same 16 source bytes of kTokensPerThread consecutive tokens.
//            Neighbouring threads walk along a row, then over heads, then over parts.
// Invariant: each target byte has one writer, and a padded token writes to no paged target.
// Reason:    a thread finds its part, head and column once for several loads, and those loads are
//            in flight before it waits for a slot.
template <class Source>
__global__ void __launch_bounds__(kThreads) put_by_vector(const Params params) {
  constexpr int kSize = kVectorSize<Source>;
  const int64_t first_token = thread_in_grid() / params.token_vectors * kTokensPerThread;
  const int tokens = count_before(params.tokens, first_token, kTokensPerThread);
  if (tokens == 0) return;

  const int64_t vector = thread_in_grid() % params.token_vectors;
  int part_index = params.part_count - 1;
  while (vector < params.parts[part_index].first_vector) --part_index;
  const Part& part = params.parts[part_index];
  const int64_t head = (vector - part.first_vector) / part.row_vectors;
  const int64_t column = (vector - part.first_vector) % part.row_vectors * kSize;
  const int count = count_before(part.row_bytes / sizeof(Source), column, kSize);

  Vector<Source, kSize> values[kTokensPerThread];
  TIGHTLANE_UNROLL
  for (int i = 0; i < kTokensPerThread; ++i) {
    if (i >= tokens) break;
    const uint8_t* row =
        part.source + (first_token + i) * part.source_token_stride + head * part.source_head_stride;
    values[i] = load<kSize>(reinterpret_cast<const Source*>(row) + column, count);
  }
  const float scale = part.scale != nullptr ? *part.scale : 1.0f;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kTokensPerThread; ++i) {
    if (i >= tokens) break;
    uint8_t* target = target_of(params, part, first_token + i);
    if (target == nullptr) continue;
    store(target + head * part.target_head_stride + column,
          convert(values[i], scale, params.format), count);
  }
}

void add_part(Params& params, const PutPart& given) {
  const Tensor& source = *given.source;
  const Tensor& target = *given.target;
  const int64_t source_bytes = dtype_bytes(source.dtype);
  const int64_t target_bytes = dtype_bytes(target.dtype);
  const bool has_heads = source.rank == 3;
  const int token_axis = given.paged ? 1 : 0;
  const int64_t row_bytes = source.shape[source.rank - 1] * source_bytes;
  const int64_t row_vectors = ceil_div(row_bytes, kVectorBytes);
  params.parts[params.part_count++] = {
      .source = source.as<const uint8_t>(),
      .source_token_stride = source.strides[0] * source_bytes,
      .source_head_stride = has_heads ? source.strides[1] * source_bytes : 0,
      .target = target.as<uint8_t>() + given.target_column * target_bytes,
      .target_page_stride = given.paged ? target.strides[0] * target_bytes : 0,
      .target_token_stride = target.strides[token_axis] * target_bytes,
      .target_head_stride = has_heads ? target.strides[token_axis + 1] * target_bytes : 0,
      .page_tokens = target.shape[token_axis],
      .row_bytes = row_bytes,
      .row_vectors = row_vectors,
      .first_vector = params.token_vectors,
      .scale = given.scale != nullptr ? given.scale->as<const float>() : nullptr,
      .paged = given.paged,
  };
  params.token_vectors += (has_heads ? source.shape[1] : 1) * row_vectors;
}

}  // namespace

PutTypes put_types(Validator& check, Fp8Format format, const Tensor& source) {
  if (format == Fp8Format::kNone) return {kActTypes, {source.dtype, "fp8_format = none"}};
  const DTypes fp8(check.fp8_dtype(format), "fp8_format");
  return {fp8 | kActTypes, fp8};
}

Status put(const PutArgs& args, Stream stream) {
  const DType source_dtype = args.parts[0].source->dtype;
  Params params = {
      .tokens = args.parts[0].source->shape[0],
      .slots = args.slots != nullptr ? args.slots->data : nullptr,
      .slots_are_64_bit = args.slots != nullptr && args.slots->dtype == DType::kInt64,
      .format = args.format,
  };
  for (const PutPart& part : args.parts) {
    // An empty pool can have no live slot.
    if (part.source != nullptr && part.source->element_count() > 0 &&
        part.target->element_count() > 0) {
      add_part(params, part);
    }
  }
  const LaunchShape shape =
      thread_per_item(ceil_div(params.tokens, kTokensPerThread) * params.token_vectors, kThreads);
  if (source_dtype == args.parts[0].target->dtype) {
    return launch(put_by_vector<uint8_t>, shape, stream, params);
  }
  return with_act_type(source_dtype, [&](auto act) {
    return launch(put_by_vector<decltype(act)>, shape, stream, params);
  });
}

}  // namespace tightlane::kernels
