#include <algorithm>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

std::string_view obstacle(const Kernel& kernel) {
  return kernel.schema().has_requests() ? "" : "the op does not work request by request";
}

bool is_own(const Schema& schema, const Call& call, const Span& read) {
  return read.is_result_bearing && is_per_request(schema, call.arguments[read.argument].name);
}

// One argument of one request, or all of them, becomes NaN, infinite or just different.
void disturb(Call& call, const Schema& schema, const Ownership& ownership, Random& random) {
  std::vector<Span> reads = ownership.reads;
  std::erase_if(reads, [&](const Span& read) {
    return !is_own(schema, call, read) || !is_float(tensor_of(call, read).dtype());
  });
  if (reads.empty()) return;
  const Span chosen = reads[random.below(std::ssize(reads))];
  const bool every_argument = random.one_in(3);
  const double value = random.pick({kNaN, kNaN, kInfinity, -kInfinity, random.uniform(), 64.0});
  for (const Span& read : reads) {
    if (read.request == chosen.request && (every_argument || read.argument == chosen.argument)) {
      Tensor& tensor = tensor_of(call, read);
      tensor.fill_code(read.begin, read.count, encode(tensor.dtype(), value));
    }
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  const Call original = twisted.steps.back().call;
  const BoundCall bound(kernel.contract, original);
  Packing packing((Batch(bound)));
  if (packing.entries.size() < 2) return false;
  if (kernel.declaration.batch_invariant && random.one_in(4)) {
    // Its company is another thing that a request must not feel.
    random.shuffle(packing.entries);
    packing.entries.resize(random.between(1, std::ssize(packing.entries) - 1));
    return add_edited_step(twisted, kernel, [&](Call& call) { call = repack(bound, packing); });
  }
  const Ownership ownership = run_reference(bound);
  return add_edited_step(twisted, kernel,
                         [&](Call& call) { disturb(call, kernel.schema(), ownership, random); });
}

bool explains(const Evidence& evidence) {
  if (evidence.mismatch.request == kNoRequest) return false;
  for (const Evidence::ValidStep& valid : evidence.valid_steps) {
    if (evidence.mismatch.symptom == Symptom::kDiffers && Batch(valid.bound).lanes.size() > 1)
      return true;
    const Call& call = valid.step->call;
    for (const Span& read : valid.ownership.reads) {
      // One value a request is a parameter, which often may not be 0.
      const auto matters = [&](double value) {
        return tensor_of(call, read).rank() > 1 ? value != 0 : !std::isfinite(value);
      };
      if (read.request != evidence.mismatch.request && is_own(valid.bound.schema(), call, read) &&
          any_value(call, read, matters)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

const Check kIsolation{
    "isolation",
    "When one request's values become NaN, infinite or different, every other is the same.",
    obstacle, twist, explains};

}  // namespace tightlane
