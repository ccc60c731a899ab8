#include "tightlane/kernels/embed_scatter.h"

#include "copy_entries.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

using namespace copy_entries;

constexpr int kRunsPerLaunch = 64;
constexpr int kMaxLeadingAxes = Tensor::kMaxRank - 1;

// An entry for each placeholder in some runs of adjacent ones. The host has to count them anyway,
// and an image is one run or a few, so the kernel gets the runs as parameters and scans no mask.
struct Placeholders {
  int axes = 0;  // Of mm_embeds, without the last.
  Divisor sizes[kMaxLeadingAxes];
  Strides<1> source[kMaxLeadingAxes];
  Strides<1> target;
  int runs = 0;
  int64_t first_row[kRunsPerLaunch] = {};
  int64_t first_token[kRunsPerLaunch] = {};

  TIGHTLANE_DEVICE int64_t offset_of_row(int64_t row) const {
    int64_t offset = 0;
    for (int axis = axes - 1; axis > 0; --axis) {
      const Division split = sizes[axis].divide(row);
      offset += source[axis].offset(split.remainder);
      row = split.quotient;
    }
    return offset + source[0].offset(row);
  }

  TIGHTLANE_DEVICE Move operator()(int64_t entry) const {
    const int64_t row = first_row[0] + entry;
    int run = 0;
    for (int step = kRunsPerLaunch / 2; step > 0; step /= 2) {
      if (run + step < runs && first_row[run + step] <= row) run += step;
    }
    return {true, offset_of_row(row), target.offset(first_token[run] + row - first_row[run])};
  }
};

Placeholders without_runs(const EmbedScatterArgs& args) {
  Placeholders route = {.axes = args.mm_embeds.rank - 1, .target = Strides<1>(args.inputs_embeds)};
  for (int axis = 0; axis < route.axes; ++axis) {
    route.sizes[axis] = args.mm_embeds.shape[axis];
    route.source[axis].by_axis[0] = args.mm_embeds.strides[axis];
  }
  return route;
}

void check_counts(Validator& check, const EmbedScatterArgs& args) {
  int64_t rows = 1;
  for (int axis = 0; axis < args.mm_embeds.rank - 1; ++axis) rows *= args.mm_embeds.shape[axis];
  int64_t placeholders = 0;
  for (int64_t token = 0; token < args.is_multimodal.shape[0]; ++token) {
    placeholders += args.is_multimodal.as<const uint8_t>()[token] != 0 ? 1 : 0;
  }
  check.require(rows == placeholders,
                "mm_embeds has E = %ld rows, but is_multimodal marks M = %ld placeholders", rows,
                placeholders);
}

Status validate(const EmbedScatterArgs& args) {
  Validator check;
  Axis tokens{"N"}, channels{"D"};
  const Tensor& embeds = args.mm_embeds;
  check.tensor("inputs_embeds", args.inputs_embeds, kActTypes, {&tokens, &channels});
  check.tensor("is_multimodal", args.is_multimodal, DType::kBool, {&tokens});
  check.any_shape("mm_embeds", embeds, DTypes(args.inputs_embeds.dtype, "inputs_embeds"));
  check.require(embeds.rank >= 2, "mm_embeds has rank %d; expected at least 2", embeds.rank);
  if (!check.ok()) return check.status();
  check.require(embeds.shape[embeds.rank - 1] == channels.size,
                "mm_embeds has size %ld on its last axis; expected D = %ld, given inputs_embeds",
                embeds.shape[embeds.rank - 1], channels.size);
  check_counts(check, args);
  return check.status();
}

}  // namespace

Status embed_scatter(const EmbedScatterArgs& args, Stream stream) {
  if (const Status status = validate(args); !status.ok()) return status;
  const auto* mask = args.is_multimodal.as<const uint8_t>();
  Placeholders route = without_runs(args);
  int64_t row = 0;
  const auto flush = [&] {
    return copy(args.mm_embeds, args.inputs_embeds, 1, row - route.first_row[0], route, stream);
  };
  for (int64_t token = 0; token < args.is_multimodal.shape[0]; ++token) {
    if (mask[token] == 0) continue;
    if (token == 0 || mask[token - 1] == 0) {
      if (route.runs == kRunsPerLaunch) {
        if (const Status status = flush(); !status.ok()) return status;
        route.runs = 0;
      }
      route.first_row[route.runs] = row;
      route.first_token[route.runs++] = token;
    }
    ++row;
  }
  return flush();
}

}  // namespace tightlane::kernels
