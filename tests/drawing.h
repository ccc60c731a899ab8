// For tests that draw cases and run nothing.
#pragma once

#include <gtest/gtest.h>

#include "suites/generator.h"

namespace tightlane {

inline std::vector<std::uint8_t> seeded_choices(std::uint64_t seed) {
  Random random(seed);
  return fresh_choices(random);
}

inline Trial drawn_trial(const Kernel& kernel, std::uint64_t seed) {
  return Generator(kernel, CheckSet().set(), false).draw(seeded_choices(seed));
}

// A test that runs once for each op.
class EachOp : public testing::TestWithParam<std::string> {
 public:
  static auto names() {
    std::vector<std::string> found;
    for (const Op& op : all_ops()) found.push_back(op.schema.name);
    return testing::ValuesIn(found);
  }
  static std::string name(const testing::TestParamInfo<std::string>& info) { return info.param; }

 protected:
  const Op& op() const { return op_named(GetParam()); }
};

}  // namespace tightlane
