#include "tightlane/kernels/embedding_lookup.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 256;
constexpr int kTokensPerBlock = 8;

struct Ids {
  const void* data;
  bool are_64_bit;

  static Ids of(const Tensor& ids) { return {ids.data, ids.dtype == DType::kInt64}; }

  TIGHTLANE_HOST_DEVICE int64_t operator[](int64_t token) const {
    return are_64_bit ? static_cast<const int64_t*>(data)[token]
                      : static_cast<const int32_t*>(data)[token];
  }
};

template <class Word>
struct Params {
  Ids ids;
  Rows<const Word, 1> weight;
  Rows<Word, 1> out;
  int64_t tokens;
  int64_t channels;
  int64_t vocab_start;
  int64_t used_rows;  // Those of tokens inside the vocabulary.
};

// Split:     a block takes kTokensPerBlock tokens, and a thread the same vectors of all their rows.
// Invariant: only rows of this shard and of the vocabulary are read, whatever the ids are.
// Reason:    the ids are in host memory, so a block fetches them in one transfer. A thread then has
//            a load for each token in flight.
template <class Word>
__global__ void __launch_bounds__(kThreads) lookup_by_tokens(const Params<Word> params) {
  constexpr int kSize = kVectorSize<Word>;
  __shared__ int64_t rows[kTokensPerBlock];  // Negative for a row of zeros.
  const int64_t first_token = block_in_grid() * kTokensPerBlock;
  const int tokens = count_before(params.tokens, first_token, kTokensPerBlock);
  for (int i = thread_in_block(); i < tokens; i += block_threads()) {
    const int64_t id = params.ids[first_token + i];
    const bool is_here = id >= params.vocab_start && id - params.vocab_start < params.used_rows;
    rows[i] = is_here ? id - params.vocab_start : -1;
  }
  __syncthreads();

  for (int64_t column = int64_t{thread_in_block()} * kSize; column < params.channels;
       column += int64_t{block_threads()} * kSize) {
    const int count = count_before(params.channels, column, kSize);
    Vector<Word, kSize> values[kTokensPerBlock] = {};
    TIGHTLANE_UNROLL
    for (int i = 0; i < kTokensPerBlock; ++i) {
      const int64_t row = i < tokens ? rows[i] : -1;
      if (row >= 0) values[i] = load<kSize>(params.weight.row(row) + column, count);
    }
    TIGHTLANE_UNROLL
    for (int i = 0; i < kTokensPerBlock; ++i) {
      if (i < tokens) store(params.out.row(first_token + i) + column, values[i], count);
    }
  }
}

bool is_marker(const std::optional<Tensor>& markers, int64_t id) {
  for (int64_t i = 0; markers && i < markers->shape[0]; ++i) {
    if (markers->as<const int64_t>()[i] == id) return true;
  }
  return false;
}

void check_ids(Validator& check, const EmbeddingLookupArgs& args) {
  const Ids ids = Ids::of(args.input_ids);
  for (int64_t token = 0; token < args.input_ids.shape[0] && check.ok(); ++token) {
    const int64_t id = ids[token];
    if (id >= 0 && id < args.vocab_size) continue;
    // An image is a long run of one marker.
    if (token > 0 && id == ids[token - 1]) continue;
    check.require(is_marker(args.markers, id),
                  "input_ids[%ld] is %ld, which is neither in [0, %ld) nor one of markers", token,
                  id, args.vocab_size);
  }
}

Status validate(const EmbeddingLookupArgs& args) {
  Validator check;
  Axis tokens{"N"}, rows{"U"}, channels{"D"}, markers{"M"};
  check.tensor("input_ids", args.input_ids, kIndexTypes, {&tokens});
  check.tensor("weight", args.weight, kActTypes, {&rows, &channels});
  check.tensor("markers", args.markers, DType::kInt64, {&markers});
  check.tensor("out", args.out, DTypes(args.weight.dtype, "weight"), {&tokens, &channels});
  check.require(args.vocab_size >= 1, "vocab_size is %ld; expected at least 1", args.vocab_size);
  check.require(args.vocab_start >= 0, "vocab_start is %ld; expected at least 0", args.vocab_start);
  check_ids(check, args);
  return check.status();
}

template <class Word>
Status launch_for(const EmbeddingLookupArgs& args, Stream stream) {
  const Params<Word> params = {
      .ids = Ids::of(args.input_ids),
      .weight = args.weight,
      .out = args.out,
      .tokens = args.out.shape[0],
      .channels = args.out.shape[1],
      .vocab_start = args.vocab_start,
      .used_rows = least(args.weight.shape[0], args.vocab_size - args.vocab_start),
  };
  const int64_t threads = least<int64_t>(ceil_div(params.channels, kVectorSize<Word>), kThreads);
  return launch(lookup_by_tokens<Word>,
                {ceil_div(params.tokens, kTokensPerBlock), static_cast<int>(threads)}, stream,
                params);
}

}  // namespace

Status embedding_lookup(const EmbeddingLookupArgs& args, Stream stream) {
  const Status status = validate(args);
  if (!status.ok() || args.out.element_count() == 0) return status;
  return with_bits_type(args.out.dtype,
                        [&](auto word) { return launch_for<decltype(word)>(args, stream); });
}

}  // namespace tightlane::kernels
