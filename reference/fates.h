// What a reference says of a call: which elements each request reads, and each output's fate.
#pragma once

#include "reference/batch.h"

namespace tightlane {

// Consecutive elements of one tensor.
struct Span {
  int argument = 0;  // Its position in the call.
  std::int64_t begin = 0;
  std::int64_t count = 0;
  std::int64_t request = kNoRequest;
  // False for reads that only say where a request lies, and for writes that are unspecified.
  bool is_result_bearing = true;

  std::int64_t end() const { return begin + count; }
};

// Whatever no request reads is dead, and whatever none writes must stay unchanged.
struct Ownership {
  std::vector<Span> reads;  // Both are in the order of the requests.
  std::vector<Span> writes;
};

// The parts of `argument`'s first `size` elements that none of `spans` covers.
std::vector<Span> uncovered(const std::vector<Span>& spans, int argument, std::int64_t size);

// Receives fates as the reference finds them, so that none is stored.
class Fates {
 public:
  // kValue is for a copy that has passed through arithmetic: zeros are equal too, and what is below
  // kLeastUnflushed may become one.
  enum class Match : std::uint8_t { kBits, kAnyNaN, kValue };
  static constexpr double kLeastUnflushed = 0x1p-126;

  virtual ~Fates() = default;

  // Each element is the rounding of a number from `value - below` to `value + above`. A NaN value
  // demands NaN, and an infinite one that infinity or NaN. A finite value with a bound that is not
  // finite is unspecified. Returns whether every element was specified.
  virtual bool near(const Span& span, const double* value, const double* below,
                    const double* above) = 0;
  virtual void exact(const Span& span, const Code* codes, Match match, std::string_view note) = 0;
  virtual void unspecified(const Span& span) = 0;
  virtual void broken(const Span& span, std::string rule) = 0;
  // Before the element's fate: any of these codes conforms.
  virtual void choice(const Span& /*span*/, std::span<const Code> /*allowed*/) {}
  // The element stands for an independent draw, of outcome v with probability `probabilities[v]`.
  virtual void drawn(const Span& /*span*/, std::span<const double> /*probabilities*/,
                     std::int64_t /*outcome*/) {}

  // The dense contents of an argument after the call.
  virtual const std::byte* observed(int argument) const = 0;
};

// Runs the reference over each request of a valid call. With no `fates`, it only finds ownership,
// along the choices that the reference itself would make.
Ownership run_reference(const BoundCall& bound, Fates* fates = nullptr);

}  // namespace tightlane
