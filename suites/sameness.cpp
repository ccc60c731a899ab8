#include "suites/sameness.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace tightlane {
namespace {

struct Result {
  const JudgedStep* step;
  std::span<const Span> writes;
};

std::span<const std::byte> bytes_of(const Call& call, const Span& span) {
  const Tensor& tensor = *call.arguments[span.argument].tensor();
  return tensor.bytes().subspan(span.begin * tensor.element_bytes(),
                                span.count * tensor.element_bytes());
}

// For each request, a hash of all that its result may depend on.
std::vector<Hash> causes_of(const Kernel& kernel, const JudgedStep& judged) {
  const Call& call = judged.step->call;
  const BoundCall bound(kernel.contract, call);
  const Batch batch(bound);
  const bool alone = kernel.declaration.batch_invariant;
  Hash common;
  hash_signature(common.add(judged.step->tuning), call);
  for (const Axis& axis : kernel.schema().axes) {
    if (!alone || axis.role == AxisRole::kFeature) common.add(bound.size(axis.name));
  }
  if (!alone) {
    hash_placement(common, call);
    for (const Span& read : judged.ownership.reads) common.add(bytes_of(call, read));
  }
  std::vector<Hash> causes(batch.lanes.size(), common);
  for (const Lane& lane : batch.lanes) {
    causes[lane.request].add(alone ? 2 * lane.tokens + (lane.padded ? 1 : 0) : lane.request);
  }
  for (const Span& read : judged.ownership.reads) {
    if (alone && read.is_result_bearing && read.request != kNoRequest)
      causes[read.request].add(bytes_of(call, read));
  }
  return causes;
}

std::optional<Mismatch> compare(const Result& earlier, const Result& later) {
  const auto same_part = [](const Span& one, const Span& other) {
    return one.argument == other.argument && one.count == other.count;
  };
  if (!std::ranges::equal(earlier.writes, later.writes, same_part)) return std::nullopt;
  for (std::size_t index = 0; index < later.writes.size(); ++index) {
    const Span& span = later.writes[index];
    if (!span.is_result_bearing) continue;
    const DType dtype = later.step->step->call.arguments[span.argument].tensor()->dtype();
    const int width = format_of(dtype).bytes;
    const std::byte* before =
        earlier.step->observation.dense(span.argument) + earlier.writes[index].begin * width;
    const std::byte* after = later.step->observation.dense(span.argument) + span.begin * width;
    if (std::memcmp(before, after, span.count * width) == 0) continue;
    for (std::int64_t element = 0; element < span.count; ++element) {
      const Code expected = load_code(dtype, before, element);
      const Code got = load_code(dtype, after, element);
      // Zeros of either sign are equal, and so are all NaNs.
      const double expected_value = decode(dtype, expected);
      const double got_value = decode(dtype, got);
      if (is_float(dtype)
              ? expected_value == got_value || (std::isnan(expected_value) && std::isnan(got_value))
              : expected == got) {
        continue;
      }
      return Mismatch{.symptom = Symptom::kDiffers,
                      .step = later.step->index,
                      .argument = span.argument,
                      .element = span.begin + element,
                      .request = span.request,
                      .got = got,
                      .expected = expected_value,
                      .expected_code = expected,
                      .other_step = earlier.step->index,
                      .other_element = earlier.writes[index].begin + element};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mismatch> first_difference(const Kernel& kernel, std::span<const JudgedStep> steps) {
  if (!kernel.declaration.deterministic || steps.size() < 2) return std::nullopt;
  std::unordered_map<std::uint64_t, Result> known;
  for (const JudgedStep& step : steps) {
    const std::vector<Hash> causes = causes_of(kernel, step);
    const std::vector<Span>& writes = step.ownership.writes;
    for (auto first = writes.begin(); first != writes.end() && first->request != kNoRequest;) {
      const auto end = std::find_if(
          first, writes.end(), [&](const Span& span) { return span.request != first->request; });
      const Result result{&step, {first, end}};
      const auto [earlier, is_new] = known.try_emplace(causes[first->request].value(), result);
      if (earlier->second.step != &step) {
        if (auto mismatch = compare(earlier->second, result)) return mismatch;
      }
      first = end;
    }
  }
  return std::nullopt;
}

}  // namespace tightlane
