#include "tightlane/kernels/state_commit.h"

#include "copy_entries.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace copy_entries;

// An entry for each layer and request. It reads the batch on the device, so a graph can hold it.
struct AcceptedSteps {
  const int32_t* slots;
  const int32_t* accepted;
  const int32_t* rows;
  Strides<3> src;
  Strides<2> dst;
  Divisor requests;
  int64_t slot_count;
  int64_t row_count;
  int64_t step_count;

  TIGHTLANE_DEVICE Move operator()(int64_t entry) const {
    const auto [layer, request] = requests.divide(entry);
    const int64_t slot = slots[request];
    const int64_t row = rows != nullptr ? rows[request] : request;
    const int64_t count = accepted[request];
    if (slot < 0 || slot >= slot_count || row < 0 || row >= row_count) return {};
    if (count < 1 || count > step_count) return {};
    return {true, src.offset(layer, row, count - 1), dst.offset(layer, slot)};
  }
};

Status validate(const StateCommitArgs& args) {
  Validator check;
  Axis layers{"Y"}, rows{"R"}, steps{"Tmax"}, slots{"S"}, requests{"B"};
  Axis first{"E1"}, second{"E2"}, third{"E3"};
  const DTypes as_src(args.src.dtype, "src");
  check.require(args.src.rank == 5 || args.src.rank == 6,
                "src has rank %d; expected shape [Y, R, Tmax, E1, E2] or [Y, R, Tmax, E1, E2, E3]",
                args.src.rank);
  if (args.src.rank == 5) {
    check.tensor("src", args.src, kActTypes, {&layers, &rows, &steps, &first, &second});
    check.tensor("dst", args.dst, as_src, {&layers, &slots, &first, &second});
  } else {
    check.tensor("src", args.src, kActTypes, {&layers, &rows, &steps, &first, &second, &third});
    check.tensor("dst", args.dst, as_src, {&layers, &slots, &first, &second, &third});
  }
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.tensor("accepted", args.accepted, DType::kInt32, {&requests});
  check.tensor("rows", args.rows, DType::kInt32, {&requests});
  return check.status();
}

}  // namespace

Status state_commit(const StateCommitArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  const AcceptedSteps route = {
      .slots = args.slots.as<const int32_t>(),
      .accepted = args.accepted.as<const int32_t>(),
      .rows = data_or_null<const int32_t>(args.rows),
      .src = Strides<3>(args.src),
      .dst = Strides<2>(args.dst),
      .requests = args.slots.shape[0],
      .slot_count = args.dst.shape[1],
      .row_count = args.src.shape[1],
      .step_count = args.src.shape[2],
  };
  return copy(args.src, args.dst, args.dst.rank - 2, args.dst.shape[0] * args.slots.shape[0], route,
              stream);
}

}  // namespace tightlane::kernels
