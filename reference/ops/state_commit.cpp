#include <fmt/core.h>

#include <set>

#include "reference/draw.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr const char* kDefinition =
    R"(An entry has two axes (a convolution's window) or three (a recurrent state). Request i is active if
it is live, slots[i] < S, 0 <= rows[i] < R and 1 <= accepted[i] <= Tmax. The count includes the first
token, which is no draft. Absent `rows` mean rows[i] = i. For each active request and layer l:

    dst[l, slots[i]] = src[l, rows[i], accepted[i] - 1]        (a copy)

An active request owns its slot in every layer, and no two may share one. Entries of `src` that are
not selected are dead, rejected steps above all. The rest of `dst` is unchanged.

A slot, row or count out of range is no error: it makes the request inactive. Only under `pad_slot`
= `none` must they be in range, for each request whose count is not 0. A difference between `src`
and `dst` in dtype, layers or the shape of an entry is rejected.)";

Schema schema() {
  Convention pad_slot = pad_slot_convention();
  std::erase(pad_slot.values, "sink");  // A kernel that masks requests has no use for one.
  return {
      .name = "state_commit",
      .summary = "Copies each request's last accepted snapshot into its slot, in every layer.",
      .definition = kDefinition,
      .axes = {{"B", "request", AxisRole::kRequest},
               {"S", "slot", AxisRole::kPool},
               {"R", "snapshot row", AxisRole::kPool},
               {"Y", "layer"},
               {"Tmax", "step"},
               {"E1", "outer position"},
               {"E2", "middle position"},
               {"E3", "inner position", AxisRole::kFeature, true}},
      .parameters = {in("src", kAct, {"Y", "R", "Tmax", "E1", "E2", "E3"}).last_axis_optional(),
                     in("slots", kI32, {"B"}).as(Role::kSlots, {"S"}), in("accepted", kI32, {"B"}),
                     in("rows", kI32, {"B"}).as(Role::kIndex, {"R"}).optional(),
                     inout("dst", kAct, {"Y", "S", "E1", "E2", "E3"}).last_axis_optional()},
      .conventions = {pad_slot}};
}

struct Commit {
  std::int64_t slot;
  std::int64_t row;
  std::int64_t accepted;

  bool is_in_range(const BoundCall& call) const {
    return slot >= 0 && slot < call.size("S") && row >= 0 && row < call.size("R") &&
           accepted >= 1 && accepted <= call.size("Tmax");
  }
};

std::string rejection(const BoundCall& call) {
  const bool alike = call->tensor("src").rank() == call->tensor("dst").rank() + 1;
  return alike ? "" : "the entries of src and dst differ in rank";
}

std::string precondition(const BoundCall& call) {
  const Tensor* rows = call->find_tensor("rows");
  const bool masks = call.convention("pad_slot") != "none";
  std::set<std::int64_t> taken;
  for (const Lane& lane : Batch(call).lanes) {
    if (lane.padded) continue;
    const std::int64_t i = lane.request;
    const Commit commit{call->tensor("slots").code(i), rows != nullptr ? rows->code(i) : i,
                        call->tensor("accepted").code(i)};
    if (commit.is_in_range(call)) {
      if (!taken.insert(commit.slot).second)
        return fmt::format("slot {} is taken twice", commit.slot);
    } else if (masks ? commit.slot < 0 : commit.accepted != 0) {
      return fmt::format("request {} is out of range in a way that pad_slot does not allow", i);
    }
  }
  return {};
}

void reference(Request& request) {
  if (request.padded()) return;
  const Commit commit{request["slots"].locate()[0],
                      request.has("rows") ? request["rows"].locate()[0] : request.index(),
                      request["accepted"].integer()};
  if (!commit.is_in_range(request.bound())) return;
  for (std::int64_t layer = 0; layer < request.size("Y"); ++layer) {
    request["dst"][layer][commit.slot].expect_codes(
        request["src"][layer][commit.row][commit.accepted - 1].codes());
  }
}

// Each way in which a live request can be inactive.
void deactivate_some(Draw& draw, std::int64_t slots, std::int64_t rows, std::int64_t steps) {
  Random& random = draw.random();
  const bool masks = draw.convention("pad_slot") != "none";
  const auto past = [&](std::int64_t end) { return random.pick<Code>({end, end + 1, INT32_MAX}); };
  Tensor& accepted = *draw.tensor("accepted");
  for (std::int64_t request = 0; request < accepted.size(); ++request) {
    if (!random.one_in(3)) continue;
    const std::int64_t way = masks ? random.below(4) : 0;
    if (way == 0) {
      accepted.set_code(request, 0);
    } else if (way == 1) {
      accepted.set_code(request, random.pick<Code>({-1, INT32_MIN, past(steps + 1)}));
    } else if (way == 2 && draw.include("rows")) {
      draw.tensor("rows")->set_code(request, random.pick<Code>({-1, past(rows)}));
    } else {
      draw.tensor("slots")->set_code(request, past(slots));
    }
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  if (draw.chance("windows")) {
    draw.omit_last_axis("src");
    draw.omit_last_axis("dst");
    draw.size("E1", 1, 1100);
    draw.size("E2", 1, 4);
  } else {
    draw.size("E3", 1, 260);
    draw.size("E2", 1, 130);
    draw.size("E1", 1, 5);
  }
  const std::int64_t steps = draw.size("Tmax", 1, 9);
  const std::int64_t requests = draw.requests(20);
  draw.length("Y", 1, 5, 1);
  const std::int64_t slots = draw.pool_size(requests);
  const std::int64_t rows = draw.production() ? requests : draw.pool_size(requests);
  draw.set_size("S", slots);
  draw.set_size("R", rows);
  draw.distinct_entries("slots");
  draw.distinct_entries("rows");
  draw.values("accepted", [&] { return random.between(1, steps); });
  if (draw.chance("inactive requests", 3)) deactivate_some(draw, slots, rows, steps);
}

}  // namespace

// The states have few of their layers, or a batch would take gigabytes.
Op state_commit_op() {
  return {.schema = schema(),
          .rejection = rejection,
          .precondition = precondition,
          .reference = reference,
          .draw = draw,
          .production = {
              {"Qwen3-Next states, 3 layers",
               12,
               {{"Y", 3}, {"Tmax", 4}, {"E1", 32}, {"E2", 128}, {"E3", 128}, {"float32", 1}}},
              {"Qwen3-Next windows",
               32,
               {{"Y", 36}, {"Tmax", 4}, {"E1", 8192}, {"E2", 3}, {"windows", 1}, {"rows", 1}}},
              {"Kimi K3 states, 3 layers",
               16,
               {{"Y", 3}, {"Tmax", 8}, {"E1", 12}, {"E2", 128}, {"E3", 128}, {"float32", 1}}}}};
}

}  // namespace tightlane
