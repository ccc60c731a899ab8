// Holds one step's outputs to their fates.
#pragma once

#include <functional>

#include "core/results.h"
#include "reference/fates.h"
#include "suites/frequencies.h"
#include "suites/image.h"
#include "suites/mismatch.h"

namespace tightlane {

class Comparer : public Fates {
 public:
  // Told of every owed element; for drawing a failure.
  using Witness = std::function<void(int argument, std::int64_t element, const Cell& cell)>;

  Comparer(const Step& step, const Observation& observation, Witness witness = {})
      : step_(step), observation_(observation), witness_(std::move(witness)) {}

  bool near(const Span& span, const double* value, const double* below,
            const double* above) override;
  void exact(const Span& span, const Code* codes, Match match, std::string_view note) override;
  void unspecified(const Span& span) override;
  void broken(const Span& span, std::string rule) override;
  void drawn(const Span& span, std::span<const double> probabilities,
             std::int64_t outcome) override {
    frequencies_.add(span, probabilities, outcome);
  }
  const std::byte* observed(int argument) const override { return observation_.dense(argument); }

  const Accuracy& accuracy() const { return accuracy_; }
  std::optional<Mismatch> mismatch() const;

 private:
  const Tensor& tensor_of(const Span& span) const;
  const std::byte* observed(const Span& span) const;
  // Returns the element's state.
  CellState miss(const Span& span, std::int64_t index, Mismatch mismatch);

  const Step& step_;
  const Observation& observation_;
  Witness witness_;
  Accuracy accuracy_;
  Frequencies frequencies_;
  std::optional<Mismatch> first_;
  std::int64_t wrong_ = 0;
  std::vector<double> reals_;
  std::vector<Code> codes_;
};

}  // namespace tightlane
