#include "tightlane/kernels/mrope_merge.h"

#include <algorithm>

#include "validator.h"

namespace tightlane::kernels {
namespace {

constexpr int kRotaryAxes = 3;

int64_t* row_of(const Tensor& table, int axis) {
  return table.shape[1] > 0 ? table.as<int64_t>() + axis * table.strides[0] : nullptr;
}

Status validate(const MropeMergeArgs& args) {
  constexpr DType kI64 = DType::kInt64;
  Validator check;
  Axis axes{"the axis count", kRotaryAxes, "time, height and width"};
  Axis earlier{"La"}, added{"Lb"}, deltas{"Da"}, added_deltas{"Db"}, decodes{"Q"};
  check.tensor("positions", args.positions, kI64, {&axes, &earlier});
  check.tensor("other_positions", args.other_positions, kI64, {&axes, &added});
  check.tensor("delta", args.delta, kI64, {&deltas});
  check.tensor("other_delta", args.other_delta, kI64, {&added_deltas});
  check.fixed_length("delta_cache", args.delta_cache, kI64, 1);
  check.fixed_length("cache_valid", args.cache_valid, DType::kBool, 1);
  check.tensor("seq_lens", args.seq_lens, kI64, {&decodes});
  Axis merged{"L", earlier.size > 0 ? earlier.size + added.size : 0, "the two position tables"};
  check.tensor("positions_out", args.positions_out, kI64, {&axes, &merged});
  check.fixed_length("delta_out", args.delta_out, kI64, deltas.size + added_deltas.size);
  check.tensor("decode_positions", args.decode_positions, kI64, {&axes, &decodes});
  for (int64_t j = 0; j < decodes.size && check.ok(); ++j) {
    const int64_t length = args.seq_lens.as<const int64_t>()[j];
    check.require(length >= 1, "seq_lens[%ld] is %ld; expected at least 1", j, length);
  }
  return check.status();
}

// Without earlier positions the new turn's table does not start at token 0, so it is dropped.
void merge_positions(const MropeMergeArgs& args) {
  if (args.positions.shape[1] == 0) return;
  for (int axis = 0; axis < kRotaryAxes; ++axis) {
    int64_t* rest = std::copy_n(row_of(args.positions, axis), args.positions.shape[1],
                                row_of(args.positions_out, axis));
    std::copy_n(row_of(args.other_positions, axis), args.other_positions.shape[1], rest);
  }
}

// Gives the delta that now holds.
int64_t merge_deltas(const MropeMergeArgs& args) {
  auto* merged = args.delta_out.as<int64_t>();
  int64_t* end = std::copy_n(args.delta.as<const int64_t>(), args.delta.shape[0], merged);
  end = std::copy_n(args.other_delta.as<const int64_t>(), args.other_delta.shape[0], end);
  *args.cache_valid.as<uint8_t>() = 0;
  return end != merged ? end[-1] : 0;
}

}  // namespace

Status mrope_merge(const MropeMergeArgs& args) {
  if (const Status status = validate(args); !status.ok()) return status;
  merge_positions(args);
  const int64_t delta = merge_deltas(args);
  for (int axis = 0; axis < kRotaryAxes; ++axis) {
    const int64_t* table = row_of(args.positions_out, axis);
    for (int64_t j = 0; j < args.seq_lens.shape[0]; ++j) {
      const int64_t token = args.seq_lens.as<const int64_t>()[j] - 1;
      // Unsigned, so that absurd input wraps instead of being undefined.
      const auto shifted = static_cast<int64_t>(static_cast<uint64_t>(token) + delta);
      row_of(args.decode_positions, axis)[j] =
          token < args.positions_out.shape[1] ? table[token] : shifted;
    }
  }
  return {};
}

}  // namespace tightlane::kernels
