#include <limits>

#include "ir/testing.h"

namespace difftest {
namespace {

using test::FailsWith;
using test::Floats;

Tensor Literal(const std::string& text) {
  return ParseProgram("func @f() {\n%0 = constant " + text + "\nreturn\n}").weights.at(0).data;
}

TEST(Literals, SplatsAndLists) {
  EXPECT_EQ(Literal("dense<1.5> : tensor<3xf32>"), Floats({3}, {1.5, 1.5, 1.5}));
  EXPECT_EQ(Literal("dense<[[1, 2], [3, -4]]> : tensor<2x2xsi8>"),
            Tensor::Of(DType::kI8, {2, 2}, {1, 2, 3, -4}));
  EXPECT_EQ(Literal("dense<[true, false]> : tensor<2xi1>"), Tensor::Of(DType::kBool, {2}, {1, 0}));
  EXPECT_EQ(Literal("dense<> : tensor<0x3xf32>"), Floats({0, 3}, {}));
  EXPECT_EQ(*Literal("dense<9007199254740993> : tensor<si64>").data<int64_t>(), 9007199254740993);
}

TEST(Literals, HexIsTheBitsAtTheElementsWidth) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(Literal("dense<0xFF800000> : tensor<f32>").At(0), -kInfinity);
  EXPECT_EQ(Literal("dense<0x3C00> : tensor<f16>").At(0), 1);
  EXPECT_EQ(Literal("dense<0x3F80> : tensor<bf16>").At(0), 1);
  const Program program =
      ParseProgram("func @f() { %0 = torch.constant.float 0xFFF0000000000000 return }");
  EXPECT_EQ(program.Entry().body.ops.at(0).constant, Constant(-kInfinity));
}

TEST(Literals, RawBytes) {
  EXPECT_EQ(Literal(R"(dense<"0x0000803F000000C0"> : tensor<2xf32>)"), Floats({2}, {1, -2}));
  EXPECT_EQ(Literal(R"(dense<"0x0000803F"> : tensor<2xf32>)"), Floats({2}, {1, 1}));
}

TEST(Literals, BoolsComeAsBitsOrAsBytes) {
  const Tensor expected = Tensor::Of(DType::kBool, {3}, {1, 0, 1});
  EXPECT_EQ(Literal(R"(dense<"0x05"> : tensor<3xi1>)"), expected);
  EXPECT_EQ(Literal(R"(dense<"0x010001"> : tensor<3xi1>)"), expected);
  EXPECT_EQ(Literal(R"(dense<"0xFF"> : tensor<20xi1>)"), Tensor::Full(DType::kBool, {20}, 1));
}

TEST(Literals, EveryWayOfElidingLeavesNoData) {
  for (const std::string elided :
       {"dense_resource<__elided__>", "dense_resource<not_in_the_trailer>",
        R"(opaque<"elided_large_const", "0xDEADBEEF">)", R"(dense<"0xDEADBEEF">)",
        "dense<-1.18024689E+29>"}) {
    EXPECT_FALSE(Literal(elided + " : tensor<4xf32>").defined()) << elided;
  }
}

TEST(Literals, ElementsMustFitTheType) {
  EXPECT_THAT([] { Literal("dense<[1.0, 2.0]> : tensor<3xf32>"); },
              FailsWith("2:21: this list should have 3 entries"));
  EXPECT_THAT([] { Literal("dense<[1.0, 2.0]> : tensor<1xf32>"); },
              FailsWith("should have 1 entries"));
  EXPECT_THAT([] { Literal("dense<300> : tensor<si8>"); }, FailsWith("'300' is not a valid i8"));
  EXPECT_THAT([] { Literal("dense<1.5> : tensor<si32>"); }, FailsWith("'1.5' is not a valid i32"));
  EXPECT_THAT([] { Literal(R"(dense<"0x0000"> : tensor<2xf32>)"); },
              FailsWith("2 bytes cannot be a tensor of 2 f32"));
  EXPECT_THAT([] { Literal("dense<1.0> : tensor<?xf32>"); },
              FailsWith("needs a static tensor type"));
}

}  // namespace
}  // namespace difftest
