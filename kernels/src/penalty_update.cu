#include "tightlane/kernels/penalty_update.h"

#include "tightlane/gpu/divisor.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 128;

template <class Token>
struct Params {
  Rows<const Token, 1> tokens;
  const int32_t* lengths;
  const int32_t* slots;
  Rows<int32_t, 1> counts;
  int32_t* num_generated;
  int64_t requests;
  Divisor positions;
};

// Split:     a thread takes one position of one request.
// Invariant: only the thread at a token's first position writes its count, adding all its repeats.
// Reason:    each element then has one writer and needs no atomic. A step commits few tokens, so
//            the search is short.
template <class Token>
__global__ void __launch_bounds__(kThreads) penalty_update_by_position(const Params<Token> params) {
  const auto [request, position] = params.positions.divide(thread_in_grid());
  if (request >= params.requests) return;
  const int32_t slot = params.slots[request];
  const int32_t length = params.lengths[request];
  if (slot < 0 || position >= length) return;
  if (position == 0) params.num_generated[slot] += length;

  const Token* tokens = params.tokens.row(request);
  const Token token = tokens[position];
  int32_t repeats = 0;
  for (int32_t other = 0; other < length; ++other) {
    if (tokens[other] != token) continue;
    if (other < position) return;
    ++repeats;
  }
  params.counts.row(slot)[token] += repeats;
}

Status validate(const PenaltyUpdateArgs& args) {
  Validator check;
  Axis requests{"B"}, positions{"K"}, slots{"R"}, vocabulary{"V"};
  check.tensor("accepted_tokens", args.accepted_tokens, kIndexTypes, {&requests, &positions});
  check.tensor("accept_lens", args.accept_lens, DType::kInt32, {&requests});
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.tensor("token_counts", args.token_counts, DType::kInt32, {&slots, &vocabulary});
  check.tensor("num_generated", args.num_generated, DType::kInt32, {&slots});
  return check.status();
}

template <class Token>
Status launch_for(const PenaltyUpdateArgs& args, Stream stream) {
  const Params<Token> params = {
      .tokens = args.accepted_tokens,
      .lengths = args.accept_lens.as<const int32_t>(),
      .slots = args.slots.as<const int32_t>(),
      .counts = args.token_counts,
      .num_generated = args.num_generated.as<int32_t>(),
      .requests = args.accepted_tokens.shape[0],
      .positions = args.accepted_tokens.shape[1],
  };
  return launch(penalty_update_by_position<Token>,
                thread_per_item(args.accepted_tokens.element_count(), kThreads), stream, params);
}

}  // namespace

Status penalty_update(const PenaltyUpdateArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return args.accepted_tokens.dtype == DType::kInt64 ? launch_for<int64_t>(args, stream)
                                                     : launch_for<int32_t>(args, stream);
}

}  // namespace tightlane::kernels
