#include "fuzz/ledger.h"

namespace tightlane {
namespace {

constexpr int kEnoughFailures = 32;
constexpr std::size_t kMostShrinks = 6;
constexpr std::size_t kMostRefusalCauses = 16;

constexpr std::int64_t kFewCases = 16;  // So few may all be empty batches, or miss a size.

bool has_outputs(const Schema& schema) {
  return std::ranges::count(schema.parameters, Direction::kIn, &Parameter::direction) <
         std::ssize(schema.parameters);
}

// By what it costs to see one more.
int weight_of(const Mismatch& mismatch) {
  if (mismatch.symptom == Symptom::kHang || mismatch.symptom == Symptom::kLacksArguments)
    return kEnoughFailures;
  return mismatch.ends_worker() ? kEnoughFailures / 2 : 1;
}

}  // namespace

bool Ledger::enter(const Record& record) {
  if (skips(record.twists, record.is_deployed)) return false;
  if (!record.is_deployed && record.examination.failure) {
    result_.cases += seen_.insert(record.fingerprint).second ? 1 : 0;
    const bool is_unlike = undeployed_.enter(*record.examination.failure);
    skips_undeployed_ = undeployed_.weight >= kEnoughFailures;
    return is_unlike;
  }
  const Verdict& verdict = record.examination.verdict;
  const bool is_new = seen_.insert(record.fingerprint).second;
  if (!is_new && !verdict.mismatch) return false;
  if (verdict.refusal && !verdict.mismatch) {
    const bool has_room =
        result_.refusals.size() < kMostRefusalCauses || result_.refusals.contains(*verdict.refusal);
    ++result_.refusals[!has_room                  ? "other causes"
                       : verdict.refusal->empty() ? "no cause given"
                                                  : *verdict.refusal];
    return false;
  }
  if (is_new) {
    ++result_.cases;
    result_.production_cases += record.is_production ? 1 : 0;
    for (std::size_t index = 0; index < all_checks().size(); ++index) {
      const Check& check = *all_checks()[index];
      const bool judged_nothing = check.name == "values" && verdict.accuracy.judged == 0;
      // A case that has failed one check has passed none.
      if (verdict.mismatch || !check.runs_on(kernel_)) continue;
      check_cases_.at(index) +=
          (check.twist != nullptr ? record.twists[index] : !judged_nothing) ? 1 : 0;
    }
  }
  Accuracy accuracy = verdict.accuracy;
  if (verdict.mismatch) accuracy.worst_error_over_bound = 0;
  accuracy_.add(accuracy);
  has_judged_deployed_ |=
      record.is_deployed && (accuracy.judged > 0 || !has_outputs(kernel_.schema()));
  if (!record.examination.failure) return false;

  ++result_.failing_cases;
  last_twists_ = record.twists;
  return deployed_.enter(*record.examination.failure);
}

bool Ledger::Failures::enter(const Failure& failure) {
  const Mismatch& mismatch = failure.mismatch;
  weight += last_weight = weight_of(mismatch);
  const Call& call = failure.failing.steps[mismatch.step].call;
  const std::string argument = mismatch.argument >= 0 ? call.arguments[mismatch.argument].name : "";
  last_kind = {mismatch.symptom, argument};
  return kinds.size() < kMostShrinks && kinds.insert(last_kind).second;
}

void Ledger::Failures::forget_last() {
  weight -= last_weight;
  kinds.erase(last_kind);
}

bool Ledger::skips(CheckSet twists, bool is_deployed) const {
  return (twists & retired_.load()).any() || (!is_deployed && skips_undeployed_);
}

bool Ledger::enter_finding(const Finding& finding) {
  const bool is_first =
      (finding.is_deployed ? deployed_ : undeployed_).checks.insert(finding.check).second;
  const int check = check_index(finding.check);
  CheckSet separable;
  for (std::size_t index = 0; index < all_checks().size(); ++index)
    separable[index] = all_checks()[index]->is_separable;
  if (finding.is_deployed && separable[check]) {
    // A far stride, for one, also shows a fault that any stride does.
    const CheckSet before = retired_;
    retired_ = (last_twists_[check] ? before : before | (last_twists_ & separable)) |
               CheckSet().set(check);
    if (retired_.load() != before) deployed_.forget_last();
  }
  return is_first;
}

bool Ledger::has_failed_enough() const {
  return deployed_.weight >= kEnoughFailures || (wanted_ & ~retired_.load()).none();
}

std::string Ledger::why_void() const {
  if (!kernel_.declaration.unavailable.empty()) return kernel_.declaration.unavailable;
  if (result_.failing_cases > 0 || has_judged_deployed_) return {};
  // Empty batches say nothing of a kernel that refused all the others.
  if (!result_.refusals.empty() && accuracy_.judged == 0) return result_.refusals.begin()->first;
  if (result_.cases < kFewCases) return {};
  return accuracy_.judged > 0 ? "no case of the deployed sizes was judged"
                              : "the reference specifies no element of any case";
}

std::string_view Ledger::why_not_run(const Check& check, bool is_wanted) const {
  if (const std::string_view obstacle = check.obstacle_for(kernel_); !obstacle.empty())
    return obstacle;
  if (!is_wanted) return "it was not asked for";
  if (!check.runs_on(kernel_)) return kNoScenario;
  return result_.failing_cases > 0 ? "no case for it passed the other checks"
                                   : "no case of this run was judged for it";
}

KernelResult Ledger::result() const {
  KernelResult result = result_;
  const std::string void_because = why_void();
  const bool counts = void_because.empty();
  if (!counts) result.cases = 0;
  result.op = kernel_.schema().name;
  result.kernel = kernel_.name;
  result.defect = kernel_.module.defect;
  result.owed_elements = accuracy_.owed;
  result.judged_elements = accuracy_.judged;
  result.sharp_elements = accuracy_.sharp;
  result.worst_error_over_bound = accuracy_.worst_error_over_bound;
  for (std::size_t index = 0; index < all_checks().size(); ++index) {
    const Check& check = *all_checks()[index];
    if (kernel_.scenario != nullptr && check.name != kernel_.scenario->check) continue;
    CheckTally& tally = result.checks.emplace_back(
        CheckTally{std::string(check.name), counts ? check_cases_.at(index) : 0});
    if (deployed_.checks.contains(tally.check))
      tally.cases = std::max<std::int64_t>(tally.cases, 1);
    if (tally.cases > 0) continue;
    tally.not_run_because = counts ? why_not_run(check, wanted_[index]) : void_because;
  }
  return result;
}

}  // namespace tightlane
