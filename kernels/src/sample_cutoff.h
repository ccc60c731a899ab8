// Top-k, top-p and min-p each keep the probabilities from some cutoff up. This finds the highest of
// the three cutoffs with no sort, by narrowing an interval of keys.
#pragma once

#include "sample_row.h"

namespace tightlane::kernels {

struct Filters {
  int top_k;  // The vocabulary's size if it is off.
  float top_p;
  float min_p;
};

// Keys below `low` are dropped, keys from `high` up are kept, and the rest are undecided.
struct Bracket {
  ProbabilityKey low;
  ProbabilityKey high;
};

// The tokens above some key.
struct Tally {
  int count;
  float mass;

  TIGHTLANE_DEVICE Tally operator+(Tally other) const {
    return {count + other.count, mass + other.mass};
  }
};

// One step of the search: what lies above each pivot, and how far the undecided keys reach.
struct Survey {
  static constexpr int kPivots = 3;

  gpu::Array<Tally, kPivots> above;
  ProbabilityKey least_undecided;
  ProbabilityKey greatest_undecided;

  TIGHTLANE_DEVICE static Survey none() { return {{}, INT32_MAX, 0}; }

  TIGHTLANE_DEVICE static ProbabilityKey pivot(Bracket bracket, int index) {
    const int64_t span = bracket.high - bracket.low;
    return bracket.low + static_cast<ProbabilityKey>(span * (index + 1) / (kPivots + 1));
  }

  TIGHTLANE_DEVICE void add(float probability, Bracket bracket) {
    const ProbabilityKey key = key_of(probability);
    TIGHTLANE_UNROLL
    for (int i = 0; i < kPivots; ++i) {
      if (key > pivot(bracket, i)) above[i] = above[i] + Tally{1, probability};
    }
    if (key < bracket.low || key >= bracket.high) return;
    least_undecided = gpu::least(least_undecided, key);
    greatest_undecided = gpu::greatest(greatest_undecided, key);
  }

  TIGHTLANE_DEVICE Survey merged(Survey other) const {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kPivots; ++i) other.above[i] = other.above[i] + above[i];
    return {other.above, gpu::least(least_undecided, other.least_undecided),
            gpu::greatest(greatest_undecided, other.greatest_undecided)};
  }
};

// One thread's tokens during the search. Once its undecided probabilities fit in its own column of
// shared memory, it stops reading the row. No other thread touches that column.
class Candidates {
 public:
  static constexpr int kCapacity = 8;

  TIGHTLANE_DEVICE Survey survey(const SampleRow& row, Bracket bracket) {
    Survey survey = Survey::none();
    if (count_ <= kCapacity) {
      for (int i = 0; i < count_; ++i) survey.add(cell(i), bracket);
    } else {
      count_ = 0;
      kept_ = {};
      row.for_each([&](float probability) {
        if (key_of(probability) < bracket.low) return;
        if (key_of(probability) >= bracket.high) {
          kept_ = kept_ + Tally{1, probability};
          return;
        }
        survey.add(probability, bracket);
        if (count_ < kCapacity) cell(count_) = probability;
        ++count_;
      });
    }
    TIGHTLANE_UNROLL
    for (int i = 0; i < Survey::kPivots; ++i) survey.above[i] = survey.above[i] + kept_;
    return survey;
  }

 private:
  TIGHTLANE_DEVICE static float& cell(int index) {
    return gpu::dynamic_shared<float>()[index * gpu::block_threads() + gpu::thread_in_block()];
  }

  // Both are as of the last reading of the row.
  int count_ = kCapacity + 1;
  Tally kept_ = {};
};

struct RowSummary {
  float mass;
  ProbabilityKey peak;
  ProbabilityKey least_thread_peak;
};

TIGHTLANE_DEVICE RowSummary summarise(const SampleRow& row) {
  RowSummary mine = {};
  row.for_each([&](float probability) {
    mine.mass += probability;
    mine.peak = gpu::greatest(mine.peak, key_of(probability));
  });
  mine.least_thread_peak = mine.peak;
  const auto merge = [](RowSummary a, RowSummary b) {
    return RowSummary{a.mass + b.mass, gpu::greatest(a.peak, b.peak),
                      gpu::least(a.least_thread_peak, b.least_thread_peak)};
  };
  return team_reduce(mine, RowSummary{0, 0, INT32_MAX}, merge, gpu::block_threads());
}

// The least key that min-p keeps. A double holds the product exactly, even a denormal one.
TIGHTLANE_DEVICE ProbabilityKey min_p_cutoff(float min_p, ProbabilityKey peak) {
  const double exact = static_cast<double>(min_p) * gpu::bit_cast<float>(peak);
  const auto nearest = static_cast<float>(exact);
  return gpu::greatest(1, key_of(nearest) + (nearest < exact ? 1 : 0));
}

// The least key that the filters keep, which is at least 1. The whole block calls it.
TIGHTLANE_DEVICE ProbabilityKey find_cutoff(const SampleRow& row, Filters filters) {
  const bool ranks = filters.top_k < row.vocabulary || filters.top_p < 1;
  if (!ranks && filters.min_p == 0) return 1;
  const RowSummary summary = summarise(row);
  Bracket bracket = {min_p_cutoff(filters.min_p, summary.peak), gpu::greatest(summary.peak, 1)};
  if (!ranks) return bracket.low;

  // Two bounds that cost nothing, and spare most of the long tail. Every thread has a token at or
  // above the least of their peaks. Tokens below an even share of the mass that top-p leaves out
  // cannot add up to it.
  if (filters.top_k <= gpu::block_threads()) {
    bracket.low = gpu::greatest(bracket.low, summary.least_thread_peak);
  }
  const float left_out = (1 - filters.top_p) * summary.mass;
  bracket.low = gpu::greatest(bracket.low, key_of(left_out / static_cast<float>(row.vocabulary)));

  const float mass_limit = filters.top_p < 1 ? filters.top_p * summary.mass : gpu::kInfinity;
  Candidates candidates;
  while (bracket.low < bracket.high) {
    const Survey survey = team_reduce(
        candidates.survey(row, bracket), Survey::none(),
        [](const Survey& a, const Survey& b) { return a.merged(b); }, gpu::block_threads());
    Bracket next = {survey.least_undecided,
                    gpu::least(survey.greatest_undecided + 1, bracket.high)};
    if (next.low >= next.high) break;
    TIGHTLANE_UNROLL
    for (int i = 0; i < Survey::kPivots; ++i) {
      if (survey.above[i].count < filters.top_k && survey.above[i].mass < mass_limit) {
        next.high = gpu::least(next.high, Survey::pivot(bracket, i));
      } else {
        next.low = gpu::greatest(next.low, Survey::pivot(bracket, i) + 1);
      }
    }
    bracket = next;
  }
  return bracket.high;
}

}  // namespace tightlane::kernels
