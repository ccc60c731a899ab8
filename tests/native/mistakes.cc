// A kernel for each mistake in the use of tightlane/kernel.h.
#include <tightlane/kernel.h>

namespace {

using tightlane::Call;

tightlane::Kernel swiglu(const char* name, tightlane::Kernel::Step run) {
  return {.name = name,
          .op = "silu_and_mul",
          .arguments = {"x", "out"},
          .declaration = R"({"dtypes": ["float32"], "capturable": false})",
          .run = std::move(run)};
}

void read_too_far(const Call& call) {
  const auto x = call.tensor<const volatile float>("x");
  if (x.data != nullptr) [[maybe_unused]]
    const float beyond = x(x.shape[0] - 1, x.shape[1]);
}

tightlane::Kernel mistypes_in_workspace() {
  tightlane::Kernel kernel = swiglu("mistypes_in_workspace", [](const Call&) {});
  kernel.workspace_bytes = [](const Call& call) { return call.tensor("xx").shape[0]; };
  return kernel;
}

tightlane::Kernel lacks_an_argument() {
  tightlane::Kernel kernel = swiglu("lacks_an_argument", [](const Call&) {});
  kernel.arguments = {"x"};
  return kernel;
}

const bool kDeclared[] = {
    declare(swiglu("reads_too_far", read_too_far)),
    declare(swiglu("mistypes", [](const Call& call) { call.has("outt"); })),
    declare(swiglu("wrong_kind", [](const Call& call) { call.real("x"); })),
    declare(swiglu("wrong_dtype", [](const Call& call) { call.tensor<int64_t>("x"); })),
    declare(swiglu("refuses", [](const Call&) { throw tightlane::Unsupported("it is too wide"); })),
    declare(swiglu("throws", [](const Call&) { throw std::runtime_error("no luck"); })),
    declare(mistypes_in_workspace()),
    declare(lacks_an_argument()),
};

}  // namespace
