// Decode context parallelism: each rank attends to its share of the cache, and the parts merge.
#include <algorithm>

#include "reference/draw.h"
#include "reference/edits.h"
#include "reference/scenario.h"

namespace tightlane {
namespace {

constexpr std::array<std::string_view, 3> kOps{"paged_attention", "mla_decode",
                                               "sparse_mla_decode"};
constexpr std::int64_t kMostRanks = 8;

struct Rank {
  std::int64_t index;
  std::int64_t count;
  std::int64_t interleave;

  bool holds(std::int64_t position) const { return position / interleave % count == index; }
};

void keep_listed_slots(Call& call, const Rank& rank) {
  Tensor& indices = call.tensor("indices");
  for (std::int64_t entry = 0; entry < indices.size(); ++entry) {
    if (!rank.holds(indices.code(entry))) indices.set_code(entry, -1);
  }
}

// Masks go by global positions, so each row becomes a request that sees all that it is given.
void keep_own_positions(const BoundCall& whole, Call& call, const Rank& rank) {
  const std::vector<std::string> caches = call.has("kv_cache")
                                              ? std::vector<std::string>{"kv_cache"}
                                              : std::vector<std::string>{"k_cache", "v_cache"};
  const Tensor& table = whole->tensor("block_table");
  const std::int64_t page = call.tensor(caches[0]).shape()[1];
  const std::int64_t width = table.shape()[1];
  const bool causal = !call.has("causal") || call.flag("causal");
  const Batch batch(whole);
  Selection slots;
  Selection lengths;
  std::vector<double> pages;
  for (const Lane& lane : batch.lanes) {
    const std::int64_t length = whole->tensor("seq_lens").code(lane.request);
    const std::int64_t first_page = std::ssize(slots) / page;
    Selection own = positions(0, length);
    std::erase_if(own, [&](std::int64_t position) { return !rank.holds(position); });
    for (const std::int64_t position : own) {
      slots.push_back(table.code(lane.request * width + position / page) * page + position % page);
    }
    slots.resize((std::ssize(slots) + page - 1) / page * page, kFresh);
    for (std::int64_t row = 0; row < lane.tokens; ++row) {
      const std::int64_t seen = causal ? length - lane.tokens + row + 1 : length;
      lengths.push_back(std::ranges::lower_bound(own, seen) - own.begin());
      for (std::int64_t entry = 0; entry < width; ++entry) {
        pages.push_back(entry * page < lengths.back() ? static_cast<double>(first_page + entry)
                                                      : -1);
      }
    }
  }
  for (const std::string& name : caches) {
    Shape shape = call.tensor(name).shape();
    const Tensor flat =
        reshaped(call.tensor(name), {shape[0] * page, product(std::span(shape).subspan(2))});
    shape[0] = std::ssize(slots) / page;
    call.set(name, reshaped(select(flat, 0, slots), shape));
  }
  call.set("block_table", Tensor::of(DType::kInt32, {std::ssize(lengths), width}, pages));
  call.set("seq_lens", integers(lengths));
  call.set(whole.schema().parameter_with(Role::kOffsets)->name,
           integers(positions(0, std::ssize(lengths) + 1)));
  if (call.has("max_seqlen_q")) call.set("max_seqlen_q", std::int64_t{1});
  if (rank.index > 0) call.erase("sinks");
}

template <int kOp>
Call perform(const BoundCall& whole, Engine& engine) {
  const std::int64_t ranks = whole->integer("ranks");
  const Tensor& out = whole->tensor("out");
  const Shape rows{out.shape()[0], out.shape()[1]};
  Call merge{{{"part_out", Tensor::zeros(out.dtype(), {ranks, rows[0], rows[1], out.shape()[2]})},
              {"part_lse", Tensor::zeros(DType::kFloat32, {ranks, rows[0], rows[1]})},
              {"out", out},
              {"lse", Tensor::output(DType::kFloat32, rows)}}};
  for (std::int64_t index = 0; index < ranks; ++index) {
    const Rank rank{index, ranks, whole->integer("interleave")};
    Call part = whole.call();
    part.erase("ranks");
    part.erase("interleave");
    part.set("lse", merge.value("lse"));
    part.has("indices") ? keep_listed_slots(part, rank) : keep_own_positions(whole, part, rank);
    part = engine.launch(kOps[kOp], part);
    for (const std::string name : {"out", "lse"}) {
      const auto bytes = part.tensor(name).bytes();
      std::ranges::copy(
          bytes,
          merge.tensor("part_" + name).mutable_bytes().subspan(index * bytes.size()).begin());
    }
  }
  merge = engine.launch("merge_states", merge);
  Call result = whole.call();
  for (const char* name : {"out", "lse"}) {
    if (result.has(name)) result.set(name, merge.value(name));
  }
  return result;
}

template <int kOp>
Scenario sharded() {
  Scenario scenario = split_of(
      kOps[kOp], "context_parallel_" + std::string(kOps[kOp]),
      "Deals the cache out to `ranks`, `interleave` positions at a time, and merges their results.",
      {"ranks", "interleave"});
  scenario.members.emplace_back("merge_states");
  scenario.op.precondition = [](const BoundCall& call) -> std::string {
    if (call->integer("ranks") < 1 || call->integer("ranks") > kMostRanks ||
        call->integer("interleave") < 1) {
      return "ranks or interleave is out of range";
    }

    return op_named(kOps[kOp]).precondition(call);
  };
  scenario.op.draw = [](Draw& draw) {
    op_named(kOps[kOp]).draw(draw);
    draw.set("ranks", draw.random().pick<std::int64_t>({2, 2, 3, 4, kMostRanks}));
    draw.set("interleave", draw.random().pick<std::int64_t>({1, 1, 2, 16}));
  };
  scenario.perform = perform<kOp>;
  scenario.needs = {{scenario.members[0], {"lse"}}, {"merge_states", {"lse"}}};
  if (scenario.op.schema.parameter("block_table") != nullptr)
    scenario.needs[scenario.members[0]].emplace_back("block_table");
  scenario.without = {"window_left", "kv_indptr", "kv_indices", "kv_last_page_lens"};
  scenario.indifferent_to = {"window_pages"};
  scenario.roundings = 3;  // The parts are stored, weighted and summed.
  return scenario;
}

}  // namespace

std::vector<Scenario> context_parallel_scenarios() {
  return {sharded<0>(), sharded<1>(), sharded<2>()};
}

}  // namespace tightlane
