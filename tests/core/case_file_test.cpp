#include "core/case_file.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "core/files.h"
#include "tests/drawing.h"
#include "tests/scratch.h"

namespace tightlane {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class CaseFile : public testing::Test {
 protected:
  // A file whose metadata is `json`, with one stored float32 named x.
  void write_with(const std::string& json) {
    std::string header =
        R"({"x":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},"__metadata__":{"tightlane":")";
    for (const char letter : json)
      header += letter == '"' ? std::string("\\\"") : std::string(1, letter);
    header += "\"}}";
    const std::uint64_t length = header.size();
    write_file(path, std::string(reinterpret_cast<const char*>(&length), 8) + header + "\1\1\1\1");
  }
  void write_with_argument(const std::string& fields) {
    write_with(R"({"format":1,"op":"any","steps":[{"arguments":{"x":)" + fields + "}}]}");
  }
  void expect_refusal(const std::string& cause) {
    EXPECT_THAT([&] { load_case(path); }, ThrowsMessage<Error>(HasSubstr(cause)));
  }

  Scratch scratch;
  std::filesystem::path path = scratch / "case.safetensors";
};

TEST_F(CaseFile, DrawnCasesOfEveryOpComeBackWhole) {
  for (const Op& op : all_ops()) {
    const Kernel kernel = most_general_kernel(op);
    for (int seed = 0; seed < 40; ++seed) {
      Case saved = drawn_trial(kernel, seed).drawn;
      saved.choices = seeded_choices(seed);
      save_case(saved, path);
      const Case loaded = load_case(path);
      for (Step& step : saved.steps) std::ranges::sort(step.call.arguments, {}, &Argument::name);
      ASSERT_EQ(loaded.fingerprint(), saved.fingerprint()) << op.schema.name << " seed " << seed;
      ASSERT_EQ(loaded.choices, saved.choices);
      for (std::size_t index = 0; index < saved.steps.size(); ++index) {
        ASSERT_EQ(loaded.steps[index].sentinel, saved.steps[index].sentinel);
        ASSERT_EQ(loaded.steps[index].dead_fill, saved.steps[index].dead_fill);
        ASSERT_EQ(loaded.steps[index].schedule, saved.steps[index].schedule);
      }
    }
  }
}

TEST_F(CaseFile, EveryTruncationIsRefused) {
  save_case(drawn_trial(most_general_kernel(op_named("validate_kv_scale")), 3).drawn, path);
  const std::string whole = read_file(path);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    write_file(path, whole.substr(0, length));
    expect_refusal("truncated");
  }
}

TEST_F(CaseFile, ADamagedByteGivesACaseOrAnError) {
  save_case(drawn_trial(most_general_kernel(op_named("grouped_conv")), 1).drawn, path);
  const std::string whole = read_file(path);
  Random random(1);
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    damaged[random.below(std::min<std::int64_t>(std::ssize(whole), 1000))] =
        random.pick({'9', '-', '"', '[', '\0'});
    write_file(path, damaged);
    try {
      load_case(path);
    } catch (const Error&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 1000);
}

TEST_F(CaseFile, AMinimalFileGetsTheDefaults) {
  write_with_argument(R"({"dtype":"float32","shape":[1],"data":"x"})");
  const Step step = load_case(path).steps.at(0);
  EXPECT_EQ(step.action, Action::kLaunch);
  EXPECT_EQ(step.sentinel, kDefaultSentinel);
  EXPECT_EQ(step.call.tensor("x").code(0), 0x01010101);
}

TEST_F(CaseFile, ANewerFormatIsRefusedByNumber) {
  write_with(R"({"format":2})");
  expect_refusal("it has format 2, and this release reads format 1");
}

TEST_F(CaseFile, HugeTensorsAreRefusedBeforeAnyIsMade) {
  write_with_argument(R"({"dtype":"float32","shape":[4294967296,4294967296]})");
  expect_refusal("limit of 16 GiB");
  write_with_argument(R"({"dtype":"float32","shape":[2,1],"gaps":[17179869184,0]})");
  expect_refusal("limit of 16 GiB");
}

TEST_F(CaseFile, ContradictionsAreNamed) {
  write_with_argument(R"({"dtype":"float32","shape":[2],"data":"x"})");
  expect_refusal("tensor `x` is not of the dtype and shape");
  write_with_argument(R"({"dtype":"float32","shape":[1],"data":"y"})");
  expect_refusal("lacks the tensor `y`");
  write_with_argument(R"({"dtype":"float32","shape":[-1]})");
  expect_refusal("the shape of x is -1");
  write_with_argument(R"({"dtype":"float32","shape":[1],"gap":[0]})");
  expect_refusal("x has the unknown field `gap`");
  write_with(R"({"format":1,"op":"any","steps":[{"action":"replay","arguments":{}}]})");
  expect_refusal("a replay follows no capture");
  write_with(std::string(100000, '['));
  expect_refusal("nests deeper");
}

}  // namespace
}  // namespace tightlane
