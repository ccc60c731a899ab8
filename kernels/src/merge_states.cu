#include "tightlane/kernels/merge_states.h"

#include "merge.h"
#include "tightlane/gpu/launch.h"
#include "tightlane/gpu/view.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace gpu;

constexpr int kThreads = 128;
// Many parts come with few rows, so each thread must keep more loads in flight.
constexpr int kManyParts = 16;

template <class Act>
struct Params {
  Rows<const Act, 3> part_out;
  Rows<const float, 2> part_lse;
  Rows<Act, 2> out;
  Rows<float, 1> lse;
  int64_t parts;
  int64_t tokens;
  Divisor heads;
  int64_t width;
  Divisor row_threads;
};

// Split:     a thread takes two vectors of one row, and walks the parts in order.
// Invariant: every thread of a row derives the same weights from the same few numbers.
// Reason:    that costs less than sharing them, and leaves no barrier between the loads.
template <class Act, int kPartsPerPass>
__global__ void __launch_bounds__(kThreads) merge_states_by_vector(const Params<Act> params) {
  const Division row = params.row_threads.divide(thread_in_grid());
  const Division place = params.heads.divide(row.quotient);
  const int64_t token = place.quotient;
  const int64_t head = place.remainder;
  if (token >= params.tokens) return;

  const auto part_at = [&](int64_t part) {
    return Part<Act>{params.part_out.row(part, token, head),
                     params.part_lse.row(part, token) + head};
  };
  merge_parts<kVectorSize<Act>, kPartsPerPass>(
      params.parts, part_at, {row.remainder, params.row_threads, params.width},
      params.out.row(token, head), params.lse.data ? params.lse.row(token) + head : nullptr);
}

Status validate(const MergeStatesArgs& args) {
  Validator check;
  Axis parts{"N"}, tokens{"T"}, heads{"H"}, width{"D"};
  check.tensor("part_out", args.part_out, kActTypes, {&parts, &tokens, &heads, &width});
  check.tensor("part_lse", args.part_lse, DType::kFloat32, {&parts, &tokens, &heads});
  check.tensor("out", args.out, {args.part_out.dtype, "part_out"}, {&tokens, &heads, &width});
  check.tensor("lse", args.lse, DType::kFloat32, {&tokens, &heads});
  check.at_least_one(parts);
  return check.status();
}

template <class Act>
Status launch_for(const MergeStatesArgs& args, Stream stream) {
  const int64_t width = args.out.shape[2];
  const Params<Act> params = {
      .part_out = args.part_out,
      .part_lse = args.part_lse,
      .out = args.out,
      .lse = args.lse,
      .parts = args.part_out.shape[0],
      .tokens = args.out.shape[0],
      .heads = args.out.shape[1],
      .width = width,
      .row_threads = MergeColumns<kVectorSize<Act>>::threads_per_row(width),
  };
  const int64_t threads = params.tokens * params.heads.value() * params.row_threads.value();
  const auto kernel =
      params.parts < kManyParts ? merge_states_by_vector<Act, 2> : merge_states_by_vector<Act, 8>;
  return launch(kernel, thread_per_item(threads, kThreads), stream, params);
}

}  // namespace

Status merge_states(const MergeStatesArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  return with_act_type(args.out.dtype,
                       [&](auto act) { return launch_for<decltype(act)>(args, stream); });
}

}  // namespace tightlane::kernels
