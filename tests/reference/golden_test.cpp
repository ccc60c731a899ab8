// The golden outputs, the contracts' witnesses among them, come from NumPy. They guard the
// references.
#include "core/case_file.h"
#include "core/files.h"
#include "suites/describe.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

class Golden : public EachOp {
 protected:
  std::vector<std::filesystem::path> paths() const {
    return files_under(home_directory() / "golden" / GetParam(), kCaseExtension);
  }
};

TEST_P(Golden, StoredOutputsMeetTheReference) {
  int witnesses = 0;
  for (const auto& path : paths()) {
    const Case golden = load_case(path);
    const Contract contract(op(), golden.conventions);
    const Step& step = golden.steps.front();
    const Validity validity = validate(BoundCall(contract, step.call));
    EXPECT_EQ(validity.standing,
              step.expected.arguments.empty() ? Standing::kRejected : Standing::kValid)
        << path << ": " << validity.reason;
    if (const auto mismatch = judge_stored_outputs(golden)) {
      ADD_FAILURE() << path << ": " << describe_mismatch(contract, golden, *mismatch);
    }
    witnesses += path.filename().string().starts_with("witness") ? 1 : 0;
  }
  EXPECT_GT(witnesses, 0);
  EXPECT_GT(paths().size(), witnesses);
}

TEST_P(Golden, AnOutputThatIsOffByATenthIsNoticed) {
  for (const auto& path : paths()) {
    Case golden = load_case(path);
    if (golden.steps.front().expected.arguments.empty()) continue;
    for (Argument& output : golden.steps.front().expected.arguments) {
      Tensor& tensor = *output.tensor();
      const bool is_exact = !is_act(tensor.dtype());
      for (std::int64_t element = 0; element < tensor.size(); ++element) {
        tensor.set_code(element, is_exact ? tensor.code(element) ^ 2
                                          : encode(tensor.dtype(), 1.1 * tensor.real(element)));
      }
    }
    EXPECT_TRUE(judge_stored_outputs(golden)) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, Golden, EachOp::names(), EachOp::name);

}  // namespace
}  // namespace tightlane
