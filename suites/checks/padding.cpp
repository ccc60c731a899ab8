#include <algorithm>

#include "reference/edits.h"
#include "suites/checks/checks.h"

namespace tightlane {
namespace {

bool pads_requests(const Kernel& kernel) {
  const Schema& schema = kernel.schema();
  if (schema.parameter_with(Role::kLengths) != nullptr) return true;
  const Parameter* mark = schema.parameter_with(Role::kSlots);
  if (mark == nullptr) mark = live_count_parameter(schema);
  return mark != nullptr && kernel.declaration.takes(mark->name) &&
         kernel.contract.convention("pad_slot") != "none";
}

bool pads_rows(const Contract& contract) {
  return !contract.convention("pad_output").empty() &&
         contract.schema.axis_with(AxisRole::kToken) != nullptr;
}

std::string_view obstacle(const Kernel& kernel) {
  return pads_requests(kernel) || pads_rows(kernel.contract)
             ? ""
             : "the kernel is given no padded requests";
}

// Padding repeats real requests and rows where there are any: an engine leaves old ones there.
std::int64_t stale(std::int64_t count, Random& random) {
  return count > 0 ? random.below(count) : kFresh;
}

void pad(Call& call, const Kernel& kernel, Random& random) {
  const BoundCall bound(kernel.contract, call);
  const Batch batch(bound);
  Packing packing(batch);
  const auto stale_rows = [&](std::int64_t count) {
    Selection rows(pads_rows(kernel.contract) ? count : 0);
    for (std::int64_t& row : rows) row = stale(batch.tail.first_token, random);
    return rows;
  };

  std::string_view form = bound.convention("query_padding");
  if (form == "any")
    form = random.pick({"collapsed", "collapsed", "uniform", "dummy_request", "any"});
  const Parameter* slots = kernel.schema().parameter_with(Role::kSlots);
  const Parameter* live_count = live_count_parameter(kernel.schema());
  const bool anywhere =
      live_count == nullptr && (form == "any" || (form.empty() && random.one_in(2)));
  const std::int64_t usual_rows = batch.lanes.empty() ? 1 : batch.lanes.front().tokens;
  std::int64_t count = form == "dummy_request" ? 1 : random.pick({1, 2, 2, 3, 3, 9});
  if (!pads_requests(kernel) || (form == "collapsed" && random.one_in(6))) count = 0;

  const bool is_marked_by_length = slots == nullptr && live_count == nullptr;
  std::vector<bool> is_added(packing.entries.size());
  for (std::int64_t added = 0; added < count; ++added) {
    const std::int64_t rows = form == "collapsed" ? 0
                              : form == "uniform" ? usual_rows
                                                  : random.below(5);
    const std::int64_t at =
        anywhere ? random.between(0, std::ssize(is_added)) : std::ssize(is_added);
    packing.entries.insert(
        packing.entries.begin() + at,
        {is_marked_by_length ? kFresh : stale(std::ssize(batch.lanes), random), stale_rows(rows)});
    is_added.insert(is_added.begin() + at, true);
  }
  if (form != "uniform" && form != "dummy_request") {
    packing.tail = stale_rows(random.one_in(2) ? count * usual_rows : random.below(10));
  }
  const std::int64_t live = std::ssize(batch.lanes) - batch.padded_requests();
  call = repack(bound, packing);
  if (live_count != nullptr) call.set(live_count->name, live);

  const std::string_view pad_slot = kernel.contract.convention("pad_slot");
  for (std::int64_t request = 0; slots != nullptr && request < std::ssize(is_added); ++request) {
    if (!is_added[request]) continue;
    Tensor& tensor = call.tensor(slots->name);
    const std::int64_t width = tensor.size() / std::ssize(is_added);
    const auto other = random.pick<std::int64_t>({-1, -2, INT32_MIN});
    tensor.fill_code(
        request * width, width,
        random.one_in(4) && is_padding(pad_slot, other) ? other : pad_sentinel(pad_slot));
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  return add_edited_step(twisted, kernel, [&](Call& call) { pad(call, kernel, random); });
}

bool explains(const Evidence& evidence) {
  return std::ranges::any_of(evidence.valid_steps, [](const Evidence::ValidStep& valid) {
    const Batch batch(valid.bound);
    return batch.padded_requests() > 0 ||
           (pads_rows(valid.bound.contract()) && batch.tail.tokens > 0);
  });
}

}  // namespace

const Check kPadding{
    "padding",
    "Padded requests and rows follow the convention, touch no slot and change no real row.",
    obstacle, twist, explains};

}  // namespace tightlane
