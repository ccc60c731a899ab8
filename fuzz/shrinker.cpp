#include "fuzz/shrinker.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "fuzz/simpler_values.h"
#include "reference/edits.h"

namespace tightlane {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostRuns = 5000;
constexpr int kTimeoutsInBudget = 3;  // The time limit matters only where each run ends a worker.
constexpr std::int64_t kFewElements = 256;
constexpr std::uint8_t kPlainSentinel = 0x7B;  // Finite, so that a stored NaN is told from it.

Selection without(std::int64_t length, std::int64_t begin, std::int64_t end) {
  Selection kept = positions(0, length);
  kept.erase(kept.begin() + std::min(begin, length), kept.begin() + std::min(end, length));
  return kept;
}

template <typename T>
void erase_range(std::vector<T>& items, std::int64_t begin, std::int64_t end) {
  const std::int64_t length = std::ssize(items);
  items.erase(items.begin() + std::min(begin, length), items.begin() + std::min(end, length));
}

class Shrinker {
 public:
  Shrinker(Worker& worker, const Kernel& kernel, Failure failure)
      : worker_(worker),
        kernel_(kernel),
        best_(std::move(failure)),
        deadline_(Clock::now() + duration_cast<Clock::duration>(kTimeoutsInBudget * worker.target().timeout)) {}

  Failure run() && {
    do {
      improved_ = false;
      drop_steps();
      // All steps at once first: a difference between two of them lasts only if both change.
      for (scope_ = -1; scope_ < (step_count() > 1 ? step_count() : 0); ++scope_) {
        drop_options();
        drop_requests();
        drop_padding();
        shorten_axes();
        for (const Parameter& parameter : kernel_.schema().parameters) simplify(parameter.name);
      }
    } while (improved_ && !is_spent());
    return std::move(best_);
  }

 private:
  using RangeEdit = std::function<bool(std::int64_t begin, std::int64_t end)>;

  int step_count() const { return static_cast<int>(best_.failing.steps.size()); }
  const Call& call() const { return best_.failing.steps[scope_ < 0 ? best_.mismatch.step : scope_].call; }
  bool is_spent() const { return runs_ >= kMostRuns || Clock::now() > deadline_; }

  bool attempt(const Case& candidate) {
    if (candidate.steps.empty() || candidate.steps == best_.failing.steps || !candidate.replays_fit()) return false;
    Hash identity = Hash().add(candidate.fingerprint());
    for (const Step& step : candidate.steps) {
      identity.add(step.schedule).add(step.sentinel << 8 | step.dead_fill);
    }
    if (!tried_.insert(identity.value()).second) return false;
    if (!why_not_admitted(kernel_, candidate).empty()) return false;
    if (padded_requests(candidate) > padded_requests(best_.failing)) return false;
    ++runs_;
    std::optional<Failure> failure = examine(worker_, kernel_, candidate).failure;
    if (!failure || !is_same_kind(failure->mismatch)) return false;
    best_ = std::move(*failure);
    return improved_ = true;
  }

  // Sliding from one fault to another would lose the first.
  bool is_same_kind(const Mismatch& other) const {
    const auto concerns_refusal = [](const Mismatch& mismatch) {
      return mismatch.symptom == Symptom::kAccepted || mismatch.symptom == Symptom::kSilentRefusal;
    };
    if (best_.mismatch.ends_worker()) return true;
    // Old contents that came to equal the wrong value would make it look unwritten.
    if (best_.mismatch.symptom == Symptom::kWrong && other.symptom == Symptom::kUnwritten) return false;
    return !other.ends_worker() && concerns_refusal(other) == concerns_refusal(best_.mismatch);
  }

  bool edit_case(const std::function<void(Case&)>& edit) {
    if (is_spent()) return false;
    Case candidate = best_.failing;
    edit(candidate);
    return attempt(candidate);
  }

  bool edit_steps(const std::function<void(Step&)>& edit) {
    return edit_case([&](Case& candidate) {
      for (int index = 0; index < step_count(); ++index) {
        if (scope_ < 0 || scope_ == index) edit(candidate.steps[index]);
      }
    });
  }

  bool edit_tensor(const std::string& name, const std::function<void(Tensor&)>& edit) {
    return edit_steps([&](Step& step) {
      if (step.call.has(name)) edit(step.call.tensor(name));
    });
  }

  // Runs of 2^k positions, from the end, so that a size keeps its remainder by any tile. A long
  // axis that resists is tried only near its ends.
  void try_ranges(const std::function<std::int64_t()>& length, const RangeEdit& edit) {
    constexpr std::int64_t kTriedAtEachEnd = 8;
    for (auto run = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(length())); run > 0; run /= 2) {
      const std::int64_t runs = (length() + run - 1) / run;
      int misses = 0;
      for (std::int64_t index = runs - 1; index >= 0 && !is_spent(); --index) {
        if (misses >= kTriedAtEachEnd && index >= kTriedAtEachEnd) continue;
        misses += edit(index * run, (index + 1) * run) ? 0 : 1;
      }
    }
  }

  void drop_steps() {
    edit_case([&](Case& candidate) {
      candidate.steps = {candidate.steps[best_.mismatch.step]};
      candidate.steps[0].action = Action::kLaunch;
    });
    scope_ = -1;
    edit_steps([](Step& step) { step.action = Action::kLaunch; });
    try_ranges([&] { return step_count(); }, [&](std::int64_t begin, std::int64_t end) {
      return edit_case([&](Case& candidate) {
        erase_range(candidate.steps, begin, end);
        if (!candidate.steps.empty() && candidate.steps[0].action == Action::kReplay) {
          candidate.steps[0].action = Action::kCapture;
        }
      });
    });
  }

  void drop_options() {
    edit_steps([](Step& step) { step.schedule = 0; });
    edit_steps([](Step& step) { step.dead_fill = kDefaultDeadFill; });
    edit_steps([](Step& step) { step.sentinel = kPlainSentinel; });
    // Arguments that come together stand together in a schema.
    const auto& parameters = kernel_.schema().parameters;
    for (auto first = parameters.begin(); first != parameters.end(); ++first) {
      for (auto last = first; last != parameters.end() && last->is_optional; ++last) {
        edit_steps([&](Step& step) {
          for (auto dropped = first; dropped <= last; ++dropped) step.call.erase(dropped->name);
        });
      }
    }
  }

  bool has_batch(const Call& of) const {
    const BoundCall bound(kernel_.contract, of);
    return kernel_.schema().has_requests() && bound.mismatch().empty() && broken_packing(bound).empty();
  }

  std::int64_t padded_requests(const Case& of) const {
    std::int64_t count = 0;
    for (const Step& step : of.steps) {
      if (has_batch(step.call)) count += Batch(BoundCall(kernel_.contract, step.call)).padded_requests();
    }
    return count;
  }

  // A request that fails just as well when it is live should not make this a finding on padding.
  void drop_padding() {
    while (padded_requests(best_.failing) > 0 && edit_steps([&](Step& step) {
             if (has_batch(step.call)) step.call = with_one_less_padded(BoundCall(kernel_.contract, step.call));
           })) {
    }
  }

  bool edit_packing(const std::function<void(Packing&)>& edit) {
    return edit_steps([&](Step& step) {
      if (!has_batch(step.call)) return;
      const BoundCall bound(kernel_.contract, step.call);
      Packing packing((Batch(bound)));
      edit(packing);
      step.call = repack(bound, packing);
    });
  }

  void drop_requests() {
    const auto measure = [&](const std::function<std::int64_t(const Batch&)>& of) {
      return [this, of] { return has_batch(call()) ? of(Batch(BoundCall(kernel_.contract, call()))) : 0; };
    };
    try_ranges(measure([](const Batch& batch) { return std::ssize(batch.lanes); }),
               [&](std::int64_t begin, std::int64_t end) {
                 return edit_packing([&](Packing& packing) { erase_range(packing.entries, begin, end); });
               });
    // The same rows of every request, which keeps blocks and uniform batches whole.
    try_ranges(measure([](const Batch& batch) { return batch.lanes.empty() ? 0 : batch.lanes[0].tokens; }),
               [&](std::int64_t begin, std::int64_t end) {
                 return edit_packing([&](Packing& packing) {
                   for (Packing::Entry& entry : packing.entries) erase_range(entry.tokens, begin, end);
                 });
               });
    if (kernel_.schema().parameter_with(Role::kOffsets) == nullptr) return;
    try_ranges(measure([](const Batch& batch) { return batch.tail.first_token + batch.tail.tokens; }),
               [&](std::int64_t begin, std::int64_t end) {
                 return edit_packing([&](Packing& packing) {
                   const auto is_dropped = [&](std::int64_t row) { return row >= begin && row < end; };
                   for (Packing::Entry& entry : packing.entries) std::erase_if(entry.tokens, is_dropped);
                   std::erase_if(packing.tail, is_dropped);
                 });
               });
  }

  void shorten(const Axis& axis) {
    if ((axis.role == AxisRole::kRequest || axis.role == AxisRole::kToken) && has_batch(call())) return;
    try_ranges([&] { return BoundCall(kernel_.contract, call()).size(axis.name); },
               [&](std::int64_t begin, std::int64_t end) {
                 return edit_steps([&](Step& step) {
                   const BoundCall bound(kernel_.contract, step.call);
                   step.call = select(bound, axis, without(bound.size(axis.name), begin, end));
                 });
               });
  }

  // Where one axis is whole groups of another (channels and groups, value heads and key heads),
  // neither can shorten alone: drop whole groups, then the same members of every group.
  void shorten_grouped(const Axis& groups, const Axis& members) {
    const auto sizes = [&](const Call& of) {
      const BoundCall bound(kernel_.contract, of);
      const std::int64_t count = bound.size(groups.name);
      const bool divides = count > 1 && bound.size(members.name) % count == 0;
      return divides ? std::pair(count, bound.size(members.name) / count) : std::pair<std::int64_t, std::int64_t>();
    };
    const auto drop = [&](bool whole_groups, std::int64_t begin, std::int64_t end) {
      return edit_steps([&](Step& step) {
        const auto [count, group_size] = sizes(step.call);
        if (count == 0) return;
        Selection kept = positions(0, count * group_size);
        std::erase_if(kept, [&](std::int64_t member) {
          const std::int64_t position = whole_groups ? member / group_size : member % group_size;
          return position >= begin && position < end;
        });
        step.call = select(BoundCall(kernel_.contract, step.call), members, kept);
        if (whole_groups) step.call = select(BoundCall(kernel_.contract, step.call), groups, without(count, begin, end));
      });
    };
    try_ranges([&] { return sizes(call()).first; }, std::bind_front(drop, true));
    try_ranges([&] { return sizes(call()).second; }, std::bind_front(drop, false));
  }

  void shorten_axes() {
    const std::vector<Axis>& axes = kernel_.schema().axes;
    for (const Axis& axis : axes) shorten(axis);
    for (const Axis& groups : axes) {
      for (const Axis& members : axes) {
        const bool are_features = groups.role == AxisRole::kFeature && members.role == AxisRole::kFeature;
        if (are_features && &groups != &members) shorten_grouped(groups, members);
      }
    }
  }

  void simplify(const std::string& name) {
    if (!call().has(name)) return;
    const Value value = call().value(name);
    const auto set = [&](const Value& simpler) {
      return edit_steps([&](Step& step) {
        if (step.call.has(name)) step.call.set(name, simpler);
      });
    };
    if (std::holds_alternative<Tensor>(value)) {
      simplify_tensor(name);
    } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      std::ranges::any_of(simpler_codes(DType::kInt64, *integer), set);
    } else if (const auto* real = std::get_if<double>(&value)) {
      std::ranges::any_of(simpler_codes(DType::kFloat64, encode(DType::kFloat64, *real)),
                          [&](Code code) { return set(decode(DType::kFloat64, code)); });
    } else if (std::holds_alternative<bool>(value)) {
      set(false);
    }
  }

  void simplify_tensor(const std::string& name) {
    // The failing step can change, and with it whether the tensor is there.
    const auto tensor = [&] { return call().has(name) ? call().tensor(name) : Tensor::zeros(DType::kBool, {0}); };
    edit_tensor(name, [](Tensor& edited) { edited.place({}); });
    edit_tensor(name, [](Tensor& edited) { edited.place({.gaps = edited.placement().gaps}); });
    if (tensor().rank() == 1 && tensor().size() <= kFewElements) {
      // A buffer's spare room, which no other tensor shares.
      const Standing standing = admit(kernel_, call()).standing;
      try_ranges([&] { return tensor().size(); }, [&](std::int64_t begin, std::int64_t end) {
        return edit_steps([&](Step& step) {
          if (!step.call.has(name) || step.call.tensor(name).rank() != 1) return;
          Call cut = step.call;
          cut.tensor(name) = select(cut.tensor(name), 0, without(cut.tensor(name).size(), begin, end));
          if (BoundCall(kernel_.contract, cut).mismatch().empty() && admit(kernel_, cut).standing == standing) {
            step.call = std::move(cut);
          }
        });
      });
    }
    if (!tensor().has_contents()) return;

    const auto set_range = [&](std::int64_t begin, std::int64_t end, Code code) {
      return edit_tensor(name, [&](Tensor& edited) {
        if (begin < edited.size()) edited.fill_code(begin, std::min(end, edited.size()) - begin, code);
      });
    };
    try_ranges([&] { return tensor().size(); },
               [&](std::int64_t begin, std::int64_t end) {
                 const Tensor now = tensor();
                 const auto bytes = now.bytes().subspan(std::min(begin, now.size()) * now.element_bytes());
                 const auto range = bytes.first(std::min<std::size_t>(bytes.size(), (end - begin) * now.element_bytes()));
                 return std::ranges::count(range, std::byte{0}) == std::ssize(range) || set_range(begin, end, 0);
               });
    for (std::int64_t element = 0, left = kFewElements; element < tensor().size() && left > 0; ++element) {
      if (tensor().code(element) == 0) continue;
      --left;
      while (element < tensor().size() &&
             std::ranges::any_of(simpler_codes(tensor().dtype(), tensor().code(element)),
                                 [&](Code code) { return set_range(element, element + 1, code); })) {
      }
    }
  }

  Worker& worker_;
  const Kernel& kernel_;
  Failure best_;
  Clock::time_point deadline_;
  int scope_ = -1;  // The step that is edited; -1 for all.
  int runs_ = 0;
  bool improved_ = false;
  std::unordered_set<std::uint64_t> tried_;
};

}  // namespace

Failure shrink(Worker& worker, const Kernel& kernel, Failure failure) {
  // Stored outputs and choices describe the case as it was.
  failure.failing = {.op = failure.failing.op, .kernel = kernel.name, .steps = failure.failing.steps};
  for (Step& step : failure.failing.steps) step.expected = {};
  if (!failure.recurs) return failure;
  return Shrinker(worker, kernel, std::move(failure)).run();
}

}  // namespace tightlane
