// Properties of every op's draw, schema and reference. A new op gets them all.
#include <set>

#include "reference/edits.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

// Everything that a reference says, as one number.
class HashedFates : public Fates {
 public:
  explicit HashedFates(const Call& call) {
    for (const Argument& argument : call.arguments) {
      const Tensor* tensor = argument.tensor();
      zeros_.emplace_back(tensor != nullptr ? tensor->size() * tensor->element_bytes() : 0);
    }
  }

  bool near(const Span& span, const double* value, const double* below,
            const double* above) override {
    for (const double* numbers : {value, below, above})
      at(span).add(std::as_bytes(std::span(numbers, span.count)));
    return true;
  }
  void exact(const Span& span, const Code* codes, Match /*match*/,
             std::string_view /*note*/) override {
    at(span).add(std::as_bytes(std::span(codes, span.count)));
  }
  void unspecified(const Span& span) override { at(span); }
  void broken(const Span& /*span*/, std::string /*rule*/) override {}
  const std::byte* observed(int argument) const override { return zeros_[argument].data(); }

  Hash hash;

 private:
  Hash& at(const Span& span) { return hash.add(span.argument).add(span.begin).add(span.count); }

  std::vector<std::vector<std::byte>> zeros_;
};

using DrawnCases = EachOp;

TEST_P(DrawnCases, AreAdmittedUnderEveryConvention) {
  std::vector<Conventions> settings{{}};
  for (const Convention& convention : op().schema.conventions) {
    for (const std::string& value : convention.values)
      settings.push_back({{convention.name, value}});
  }
  for (const Conventions& conventions : settings) {
    const Kernel kernel = most_general_kernel(op(), conventions);
    for (int seed = 0; seed < 150; ++seed) {
      const Case drawn = drawn_trial(kernel, seed).drawn;
      ASSERT_EQ(why_not_admitted(kernel, drawn), "")
          << testing::PrintToString(conventions) << " seed " << seed;
      ASSERT_TRUE(drawn.steps_fit());
      ASSERT_EQ(admit(kernel, drawn.steps.front().call).standing, Standing::kValid);
    }
  }
}

TEST_P(DrawnCases, HaveAManual) {
  EXPECT_GT(op().schema.definition.size(), 50);
  for (const Convention& convention : op().schema.conventions)
    EXPECT_STRNE(convention.meaning, "") << convention.name;
}

TEST_P(DrawnCases, AreValidForTheDullestChoices) {
  const Kernel kernel = most_general_kernel(op());
  for (const std::uint8_t byte : {0, 255}) {
    const Trial trial =
        Generator(kernel, CheckSet().set(), false).draw(std::vector(kChoiceBytes, byte));
    EXPECT_EQ(why_not_admitted(kernel, trial.drawn), "");
  }
}

TEST_P(DrawnCases, LeaveOutWhatAKernelDoesNotTake) {
  Kernel kernel = most_general_kernel(
      op(), op().schema.convention("rng") ? Conventions{{"rng", "internal"}} : Conventions{});
  for (const Parameter& parameter : op().schema.parameters) {
    if (parameter.is_optional) std::erase(kernel.declaration.arguments, parameter.name);
  }
  // Each page form is optional, but a kernel takes one of them.
  if (op().schema.convention("page_form") != nullptr) {
    for (const char* name : {"block_table", "seq_lens"})
      kernel.declaration.arguments.emplace_back(name);
  }
  kernel.declaration.dtypes = {DType::kFloat16};
  for (int seed = 0; seed < 100; ++seed)
    ASSERT_EQ(why_not_admitted(kernel, drawn_trial(kernel, seed).drawn), "");
}

TEST_P(DrawnCases, ReachEveryOptionalArgumentAndTwist) {
  const Kernel kernel = most_general_kernel(op());
  std::set<std::string> names;
  CheckSet twists;
  for (int seed = 0; seed < 300; ++seed) {
    const Trial trial = drawn_trial(kernel, seed);
    twists |= trial.twists;
    for (const Argument& argument : trial.drawn.steps.front().call.arguments)
      names.insert(argument.name);
  }
  if (op().schema.convention("rng") != nullptr) {
    const Trial trial = drawn_trial(most_general_kernel(op(), {{"rng", "internal"}}), 0);
    for (const Argument& argument : trial.drawn.steps.front().call.arguments)
      names.insert(argument.name);
  }
  EXPECT_EQ(names.size(), op().schema.parameters.size());
  for (const Check* check : all_checks()) {
    EXPECT_EQ(twists[check_index(check->name)],
              check->twist != nullptr && check->obstacle_for(kernel).empty())
        << check->name;
  }
}

TEST_P(DrawnCases, HaveResultsThatNoDeadElementChanges) {
  const Kernel kernel = most_general_kernel(op());
  int compared = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const Call call = drawn_trial(kernel, seed).drawn.steps.back().call;
    if (admit(kernel, call).standing != Standing::kValid) continue;
    HashedFates before(call);
    const Ownership ownership = run_reference(BoundCall(kernel.contract, call), &before);
    Call changed = call;
    for (int argument = 0; argument < std::ssize(call.arguments); ++argument) {
      Tensor* tensor = changed.arguments[argument].tensor();
      if (tensor == nullptr || !tensor->has_contents()) continue;
      for (const Span& dead : uncovered(ownership.reads, argument, tensor->size())) {
        tensor->fill_code(dead.begin, dead.count, encode(tensor->dtype(), 1 + seed % 2));
      }
    }
    if (admit(kernel, changed).standing != Standing::kValid) continue;
    HashedFates after(changed);
    run_reference(BoundCall(kernel.contract, changed), &after);
    ASSERT_EQ(before.hash.value(), after.hash.value()) << "seed " << seed;
    ++compared;
  }
  EXPECT_GT(compared, 100);
}

TEST_P(DrawnCases, GiveEachOutputElementOneWriter) {
  const Kernel kernel = most_general_kernel(op());
  for (int seed = 0; seed < 200; ++seed) {
    const Call call = drawn_trial(kernel, seed).drawn.steps.back().call;
    if (admit(kernel, call).standing != Standing::kValid) continue;
    const Ownership ownership = run_reference(BoundCall(kernel.contract, call));
    for (int argument = 0; argument < std::ssize(call.arguments); ++argument) {
      const Tensor* tensor = call.arguments[argument].tensor();
      if (tensor == nullptr) continue;
      std::int64_t written = 0;
      std::int64_t kept = 0;
      for (const Span& span : ownership.writes)
        written += span.argument == argument ? span.count : 0;
      for (const Span& span : uncovered(ownership.writes, argument, tensor->size()))
        kept += span.count;
      const Direction direction = op().schema.parameter(call.arguments[argument].name)->direction;
      ASSERT_EQ(written + kept, tensor->size()) << "seed " << seed;
      ASSERT_EQ(direction == Direction::kIn    ? written
                : direction == Direction::kOut ? kept
                                               : 0,
                0)
          << "seed " << seed;
    }
  }
}

TEST_P(DrawnCases, AreUnchangedByAnEditThatKeepsEverything) {
  const Kernel kernel = most_general_kernel(op());
  for (int seed = 0; seed < 50; ++seed) {
    const Call call = drawn_trial(kernel, seed).drawn.steps.front().call;
    const BoundCall bound(kernel.contract, call);
    ASSERT_EQ(repack(bound, Packing(Batch(bound))), call) << "seed " << seed;
    for (const Axis& axis : op().schema.axes) {
      ASSERT_EQ(select(bound, axis, positions(0, bound.size(axis.name))), call)
          << axis.name << " seed " << seed;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, DrawnCases, EachOp::names(), EachOp::name);

TEST(Edits, DroppingAPageEntryRenumbersTheSlots) {
  const Contract contract(op_named("mla_kv_store"), {});
  const Call call{{{"k_nope", Tensor::zeros(DType::kFloat32, {3, 1})},
                   {"slots", Tensor::of(DType::kInt32, {3}, {5, 1, 0})},
                   {"fp8_format", std::string("none")},
                   {"kv_cache", Tensor::of(DType::kFloat32, {2, 3, 1}, {0, 1, 2, 3, 4, 5})}}};
  const Call edited = select(BoundCall(contract, call), contract.schema.axis("Z"), {0, 2});
  EXPECT_EQ(edited.tensor("slots"), Tensor::of(DType::kInt32, {3}, {3, -1, 0}));
  EXPECT_EQ(edited.tensor("kv_cache"), Tensor::of(DType::kFloat32, {2, 2, 1}, {0, 2, 3, 5}));
}

}  // namespace
}  // namespace tightlane
