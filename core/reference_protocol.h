// What the program and a worker that runs users' references write in their shared data, in order:
//   the program   a `Question`, its `Argument`s, each one's bytes, and each request's `Slice`s
//   the worker    an `Answer` for each request
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/protocol.h"
#include "tightlane/op_abi.h"

namespace tightlane::wire {

struct Question {
  Name op;
  DType act;
  TightlaneRounding accumulator;
  TightlaneRounding intermediate;
  std::int32_t dot_bits;
  bool cuts_to_tf32;
};

// One request's elements of a dense tensor.
struct Slice {
  std::int64_t first;
  std::int64_t rank;
  std::array<std::int64_t, kMaxRank> shape;
  std::array<std::int64_t, kMaxRank> strides;
};

// Consecutive elements, counted from the first of the request's slice.
struct Run {
  std::int64_t argument;  // Its position in the question.
  std::int64_t begin;
  std::int64_t count;
};

// Reads or writes values one after another.
class Tape {
 public:
  explicit Tape(std::byte* start) : at_(start) {}

  template <typename T>
  void put(std::span<const T> values) {
    const std::size_t count = values.size();
    std::memcpy(take(sizeof count), &count, sizeof count);
    std::ranges::copy(std::as_bytes(values), take(values.size_bytes()));
  }

  template <typename T>
  std::span<const T> get() {
    std::size_t count = 0;
    std::memcpy(&count, take(sizeof count), sizeof count);
    return {reinterpret_cast<const T*>(take(count * sizeof(T))), count};
  }

 private:
  std::byte* take(std::size_t bytes) {
    constexpr std::size_t kUnit = alignof(std::int64_t);
    return std::exchange(at_, at_ + (bytes + kUnit - 1) / kUnit * kUnit);
  }

  std::byte* at_;
};

struct Answer {
  bool is_undecided = false;
  std::vector<Run> reads;
  std::vector<Run> writes;
  std::vector<TightlaneNumber> numbers;  // For `writes`, one after another.

  void put(Tape& tape) const {
    tape.put<bool>({&is_undecided, 1});
    tape.put<Run>(reads);
    tape.put<Run>(writes);
    tape.put<TightlaneNumber>(numbers);
  }

  static Answer get(Tape& tape) {
    const auto all = []<typename T>(std::span<const T> values) {
      return std::vector<T>(values.begin(), values.end());
    };
    return {tape.get<bool>()[0], all(tape.get<Run>()), all(tape.get<Run>()),
            all(tape.get<TightlaneNumber>())};
  }
};

}  // namespace tightlane::wire
