#include "put.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/fp8.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 128;
constexpr int kTokensPerThread = 4;

// A PutPart as the kernel takes it. A copy counts both sides in bytes, and so needs no element
// type.
struct Part {
  const void* source;
  Strides<2> source_strides;  // Of tokens and heads.
  uint8_t* target;
  Strides<3> target_strides;  // Of pages, tokens and heads.
  Divisor page_tokens;
  int64_t row_size;
  Divisor row_vectors;
  int64_t first_vector;  // Among all vectors of one token.
  const float* scale;
  bool paged;
};

struct Params {
  Part parts[kMaxPutParts];
  int part_count;
  int64_t tokens;
  Divisor token_vectors;
  const void* slots;
  bool slots_are_64_bit;
  Fp8Format format;
};

using Places = Array<int64_t, kTokensPerThread>;

template <class Slot>
TIGHTLANE_DEVICE Places load_slots(const void* slots, int64_t first_token, int tokens) {
  Places places;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kTokensPerThread; ++i) {
    places[i] = i < tokens ? static_cast<const Slot*>(slots)[first_token + i] : -1;
  }
  return places;
}

// Each token's slot, or its own index if the target is not paged. Negative means no write.
TIGHTLANE_DEVICE Places places_of(const Params& params, const Part& part, int64_t first_token,
                                  int tokens) {
  if (part.paged) {
    return params.slots_are_64_bit ? load_slots<int64_t>(params.slots, first_token, tokens)
                                   : load_slots<int32_t>(params.slots, first_token, tokens);
  }
  Places places;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kTokensPerThread; ++i) places[i] = i < tokens ? first_token + i : -1;
  return places;
}

TIGHTLANE_DEVICE int64_t target_offset(const Part& part, int64_t place, int64_t head) {
  if (!part.paged) return part.target_strides.offset(0, place, head);
  const auto [page, in_page] = part.page_tokens.divide(place);
  return part.target_strides.offset(page, in_page, head);
}

// Bytes are copied.
TIGHTLANE_DEVICE Vector<uint8_t, kVectorBytes> convert(const Vector<uint8_t, kVectorBytes>& bytes,
                                                       ScaleDivisor /*scale*/,
                                                       Fp8Format /*format*/) {
  return bytes;
}

// Every FP8 format rounds to zero or saturates well inside the range where the quotient is exact.
template <class Act, int kSize>
TIGHTLANE_DEVICE Vector<uint8_t, kSize> convert(const Vector<Act, kSize>& source,
                                                ScaleDivisor scale, Fp8Format format) {
  const Floats<kSize> values = scale.divide(to_floats(source));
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
  const auto [token_group, vector] = params.token_vectors.divide(thread_in_grid());
  const int64_t first_token = token_group * kTokensPerThread;
  const int tokens = count_before(params.tokens, first_token, kTokensPerThread);
  if (tokens == 0) return;

  int part_index = params.part_count - 1;
  while (vector < params.parts[part_index].first_vector) --part_index;
  const Part& part = params.parts[part_index];
  const auto [head, in_row] = part.row_vectors.divide(vector - part.first_vector);
  const int64_t column = in_row * kSize;
  const int count = count_before(part.row_size, column, kSize);

  const Source* source = static_cast<const Source*>(part.source) +
                         part.source_strides.offset(first_token, head) + column;
  const auto values = load_strided<kSize, kTokensPerThread>(source, part.source_strides.by_axis[0],
                                                            Rectangle{tokens, count});
  const float given_scale = part.scale != nullptr ? *part.scale : 1.0f;
  const Places places = places_of(params, part, first_token, tokens);

  const ScaleDivisor scale(given_scale);
  uint8_t* target = part.target + column;
  TIGHTLANE_UNROLL
  for (int i = 0; i < kTokensPerThread; ++i) {
    if (places[i] < 0) continue;
    store(target + target_offset(part, places[i], head), convert(values[i], scale, params.format),
          count);
  }
}

template <int kAxes>
Strides<kAxes> strides_of(const int64_t (&in_elements)[kAxes], int64_t unit) {
  Strides<kAxes> strides;
  for (int axis = 0; axis < kAxes; ++axis) strides.by_axis[axis] = in_elements[axis] * unit;
  return strides;
}

void add_part(Params& params, const PutPart& given) {
  const Tensor& source = *given.source;
  const Tensor& target = *given.target;
  // A copy moves an element as this many bytes. In a conversion the target is FP8, so it is 1.
  const int64_t unit = dtype_bytes(target.dtype);
  const bool has_heads = source.rank == 3;
  const int token_axis = given.paged ? 1 : 0;
  const int64_t width = source.shape[source.rank - 1];
  const int64_t row_vectors = ceil_div(width * dtype_bytes(source.dtype), kVectorBytes);
  params.parts[params.part_count++] = {
      .source = source.data,
      .source_strides = strides_of<2>({source.strides[0], has_heads ? source.strides[1] : 0}, unit),
      .target = target.as<uint8_t>() + given.target_column * unit,
      .target_strides =
          strides_of<3>({given.paged ? target.strides[0] : 0, target.strides[token_axis],
                         has_heads ? target.strides[token_axis + 1] : 0},
                        unit),
      .page_tokens = target.shape[token_axis],
      .row_size = width * unit,
      .row_vectors = row_vectors,
      .first_vector = params.token_vectors.value(),
      .scale = given.scale != nullptr ? given.scale->as<const float>() : nullptr,
      .paged = given.paged,
  };
  params.token_vectors =
      params.token_vectors.value() + (has_heads ? source.shape[1] : 1) * row_vectors;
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
  const LaunchShape shape = thread_per_item(
      ceil_div(params.tokens, kTokensPerThread) * params.token_vectors.value(), kThreads);
  if (source_dtype == args.parts[0].target->dtype) {
    return launch(put_by_vector<uint8_t>, shape, stream, params);
  }
  return with_act_type(source_dtype, [&](auto act) {
    return launch(put_by_vector<decltype(act)>, shape, stream, params);
  });
}

}  // namespace tightlane::kernels
