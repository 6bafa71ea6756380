#include "ir/files/spelled_input.h"

#include "ir/files/file.h"
#include "ir/files/tensor_file.h"
#include "ir/testing.h"

namespace difftest {
namespace {

using enum DType;
using test::FailsWith;

Tensor Read(const std::string& text, DType wanted = kF32) {
  return ReadSpelledInput(text, {.kind = Type::Kind::kTensor, .dtype = wanted});
}

TEST(SpelledInput, ReadsWhatIreesUsersWrite) {
  EXPECT_EQ(Read("2x3xf32=0.5"), Tensor::Full(kF32, {2, 3}, 0.5));
  EXPECT_EQ(Read("&2xbf16"), Tensor::Full(kBF16, {2}, 0));
  EXPECT_EQ(Read("f32=-1e3"), Tensor::Full(kF32, {}, -1000));
  EXPECT_EQ(Read("2x2xi32=[1 2][3, +4]", kI32), Tensor::Of(kI32, {2, 2}, {1, 2, 3, 4}));
  EXPECT_EQ(Read("2xi8=200 7", kU8), Tensor::Of(kU8, {2}, {200, 7}));
  EXPECT_EQ(Read("2xi1=1 false", kBool), Tensor::Of(kBool, {2}, {1, 0}));
  EXPECT_EQ(Read("i64=9007199254740993", kI64).data<int64_t>()[0], 9007199254740993);
  EXPECT_EQ(ReadSpelledInput("0.25", {.kind = Type::Kind::kFloat}), Tensor::Full(kF64, {}, 0.25));
}

TEST(SpelledInput, ReadsFiles) {
  const test::Scratch scratch;
  WriteFile(scratch / "raw", "\1\2\3");
  EXPECT_EQ(Read("3xi8=@" + scratch / "raw", kI8), Tensor::Of(kI8, {3}, {1, 2, 3}));
  EXPECT_THAT([&] { Read("1xf32=@" + scratch / "raw"); }, FailsWith("3 bytes do not fit 1 f32"));
  WriteSafetensors(scratch / "one", {{{"x", test::Floats({1}, {7})}}});
  EXPECT_EQ(Read("@" + scratch / "one"), test::Floats({1}, {7}));
}

TEST(SpelledInput, NamesWhatIsWrong) {
  EXPECT_THAT([] { Read("3xf32=1 2"); }, FailsWith("it has 2 numbers, and its shape needs 1 or 3"));
  EXPECT_THAT([] { Read("1xi8=300", kI8); }, FailsWith("'300' is no number of that dtype"));
  EXPECT_THAT([] { Read("2xfloat=1"); }, FailsWith("--input 2xfloat=1: 'float' is no dtype"));
  EXPECT_THAT([] { Read("?x2xf32=1"); }, FailsWith("is not a shape"));
}

}  // namespace
}  // namespace difftest
