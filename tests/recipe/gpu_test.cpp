// A GPU's compiler needs no card, and its modules load without one.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "core/error.h"
#include "core/files.h"
#include "recipe/recipe.h"
#include "suites/worker.h"
#include "tests/scratch.h"
#include "tightlane/abi.h"

namespace tightlane {
namespace {

const std::filesystem::path kExamples = TIGHTLANE_EXAMPLES;

class GpuRecipe : public testing::Test {
 protected:
  GpuRecipe() { setenv("XDG_CACHE_HOME", (scratch / "cache").c_str(), 1); }

  static void expect_module(const Recipe& recipe, const std::string& kernel) {
    void* library = dlopen(build_module(recipe).c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    const TightlaneModule& module =
        *reinterpret_cast<decltype(&tightlane_module)>(dlsym(library, "tightlane_module"))();
    EXPECT_EQ(module.device, recipe.device);
    ASSERT_EQ(module.kernel_count, 1);
    EXPECT_EQ(module.kernels[0].name, kernel);
  }

  Scratch scratch;
};

TEST_F(GpuRecipe, NvccBuildsTheCudaExample) {
  if (!why_not_built("cuda").empty()) GTEST_SKIP() << "this build has no cuda device";
  expect_module(
      {.files = {kExamples / "cuda/rms_norm.cu"}, .device = "cuda", .architecture = "sm_90"},
      "my_norm");
}

TEST_F(GpuRecipe, ClangBuildsPortableSourceAsHip) {
  if (!why_not_built("hip").empty()) GTEST_SKIP() << "this build has no hip device";
  expect_module(
      {.files = {kExamples / "cmake/swiglu.cu"}, .device = "hip", .architecture = "gfx90a"},
      "my_swiglu");
}

TEST_F(GpuRecipe, NoNameReachesTheShellThatNvccStarts) {
  if (!why_not_built("cuda").empty()) GTEST_SKIP() << "this build has no cuda device";
  write_file(scratch / "$(odd).cu", "");
  const Recipe recipe{.files = {scratch / "$(odd).cu"}, .device = "cuda", .architecture = "sm_90"};
  EXPECT_THAT([&] { build_module(recipe); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("would expand")));
}

}  // namespace
}  // namespace tightlane
