// The draws and edits of ops that users declare. tests/python runs their references.
#include <set>

#include "reference/declared/declared_op.h"
#include "tests/drawing.h"

namespace tightlane {
namespace {

constexpr int kDraws = 300;

Call first_draw(const Kernel& kernel, int seed) {
  const std::vector<std::uint8_t> bytes = seeded_choices(seed);
  Choices choices(bytes);
  return draw_call(kernel.contract, kernel.declaration, choices);
}

// The generator draws again after an invalid call, which would hide a whole class of inputs.
TEST(DeclaredOps, DrawValidCallsAtTheFirstAttempt) {
  for (const char* text : {
           R"(axis E 1..16
              axis R 1..4
              axis T requests 1..9
              in  ids int32|int64[T, R] index E distinct sentinel -1
              in  bias float32[E] -0.1..0.3
              in  shift integer -3..E
              out y act[T, R])",
           R"(axis G 1..8
              axis H 1..32
              axis D 64|96|128
              require H % G == 0
              in  group integer 16|32
              in  q act[H*D, G] finite
              in  k e4m3fn|e5m2[H, D, cdiv(D, group)] optional
              in  mask bool[H, D]
              out y act[2*D])",
           R"(axis B requests 0..5
              axis N tokens 1..9
              axis S slots 1..4
              axis P pool 1..4
              in    starts int32[B+1] offsets N
              in    slots int32[B] index S padding
              in    places int64[N] index P unique
              inout state act[S, 3]
              inout cache uint8[P, 2])",
       }) {
    const Op op = parse_op("mine", text, {});
    const Kernel kernel = most_general_kernel(op);
    for (int seed = 0; seed < kDraws; ++seed)
      ASSERT_EQ(admit(kernel, first_draw(kernel, seed)).reason, "") << text << "\nseed " << seed;
  }
}

TEST(DeclaredOps, IndicesTakeEveryPositionAndTheSentinelAndNoOther) {
  const Op op =
      parse_op("mine", "axis E 3\n in id int32[1] index E sentinel -1\n out y act[E]", {});
  const Kernel kernel = most_general_kernel(op);
  std::set<Code> drawn;
  for (int seed = 0; seed < kDraws; ++seed)
    drawn.insert(first_draw(kernel, seed).tensor("id").code(0));
  EXPECT_EQ(drawn, (std::set<Code>{-1, 0, 1, 2}));
  Call call = first_draw(kernel, 0);
  for (Code id = -3; id < 6; ++id) {
    call.tensor("id").set_code(0, id);
    EXPECT_EQ(standing_of(kernel.contract, call) == Standing::kValid, drawn.contains(id)) << id;
  }
}

TEST(DeclaredOps, ABlockKeepsItsScaleWhenAnotherIsCutOut) {
  const Op op = parse_op("mine", "axis K 1..99\n in s float32[cdiv(K, 4)]\n out y float32[K]", {});
  const Contract contract(op, {});
  Call call;
  call.set("s", Tensor::of(DType::kFloat32, {3}, {10, 20, 30}));
  call.set("y", Tensor::output(DType::kFloat32, {12}));
  const BoundCall bound(contract, call);
  const Selection kept{0, 1, 2, 3, 8, 9, 10, 11};
  const Axis& axis = op.schema.axis("K");
  const Call cut = with_derived_sizes(bound, axis, kept, select(bound, axis, kept));
  EXPECT_EQ(cut.tensor("s"), Tensor::of(DType::kFloat32, {2}, {10, 30}));
  EXPECT_EQ(standing_of(contract, cut), Standing::kValid);
}

}  // namespace
}  // namespace tightlane
