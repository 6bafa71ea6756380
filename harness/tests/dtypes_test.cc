// The engine under the judge in every dtype, and the judge on what is particular to half precision.

#include <cmath>

#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Ints;
using enum DType;

class Reals : public JudgedProgram, public testing::WithParamInterface<DType> {
 protected:
  Reals() { real_ = GetParam(); }
};

TEST_P(Reals, Pointwise) {
  const auto x = Input({5, 37});
  const auto y = Input({37});
  for (const std::string name : {"abs", "relu", "exp", "log", "sqrt", "rsqrt", "reciprocal",
                                 "sigmoid", "silu", "tanh", "hardswish", "round"})
    Op(name, {x});
  for (const std::string name : {"add", "sub", "mul", "div", "lt", "eq"}) {
    Op(name + ".Tensor", {x, y});
    Op(name + ".Scalar", {x, 0.1});
  }
  Op("mul.Scalar", {Op("mul.Scalar", {x, 1e-3}), 1e5});
  Op("add.Tensor", {x, y, 0.3});
  Op("pow.Tensor_Scalar", {x, 3});
  Op("clamp", {x, -0.1, 2});
  Op("where.ScalarOther", {Op("gt.Tensor", {x, y}), x, 0.1});
  ExpectAgreement();
}

TEST_P(Reals, ProductsAndWhatIsFusedIntoThem) {
  const auto image = Input({2, 12, 9, 11});
  const auto convolve = [&](const Builder::Ref& x, const Shape& filter, int padding, int groups) {
    return b_("conv2d",
              {x, Weight(filter), Weight({filter[0]}), Ints{1}, Ints{padding}, Ints{1}, groups});
  };
  Op("relu", {b_("add.Tensor", {convolve(image, {12, 12, 3, 3}, 1, 1), image})});
  Op("hardswish", {convolve(image, {12, 1, 5, 5}, 2, 12)});
  Op("clamp", {convolve(b_("slice.Tensor",
                           {Op("relu", {convolve(image, {70, 12, 1, 1}, 0, 1)}), 1, 3, 40, 1}),
                        {19, 37, 1, 1}, 0, 1),
               -1, 6});
  Op("batch_norm", {convolve(image, {6, 4, 2, 2}, 0, 3), Weight({6}), Weight({6}), Weight({6}),
                    b_("exp", {Weight({6})}), false, 0.1, 1e-5, false});
  Op("linear", {Input({3, 40, 900}), Weight({33, 900}), Weight({33})});
  Op("sigmoid",
     {b_("mul.Scalar", {b_("matmul", {Input({3, 110, 20}), Input({3, 20, 70})}), 0.125})});
  Op("conv2d", {image, Weight({1, 12, 3, 3}), Weight({1})});
  Op("add.Tensor", {b_("mm", {Input({13, 1700}), Weight({1700, 1})}), Input({13, 1})});
  Op("addmm", {Weight({5}), Input({4, 7}), Weight({7, 5})});
  ExpectAgreement();
}

TEST_P(Reals, ReductionsAndPools) {
  const auto x = Input({2, 19, 8, 7});
  Op("sum.dim_IntList", {x, Ints{1, 3}});
  Op("mean.dim", {x, Ints{-1}, true});
  Op("amax", {x, Ints{1}});
  Op("softmax.int", {x, 1});
  Op("max_pool2d", {x, Ints{3}, Ints{2}, Ints{1}});
  Op("adaptive_avg_pool2d", {x, Ints{1, 1}});
  for (const bool counts_padding : {false, true})
    Op("avg_pool2d", {x, Ints{3}, Ints{2}, Ints{1}, true, counts_padding});
  Op("avg_pool2d", {x, Ints{2, 3}, Ints{}, Ints{0}, false, true, 5});
  ExpectAgreement();
}

INSTANTIATE_TEST_SUITE_P(DTypes, Reals, testing::Values(kF16, kBF16, kF32, kF64),
                         [](const auto& dtype) { return std::string(Name(dtype.param)); });

using DTypes = JudgedProgram;

TEST_F(DTypes, EveryPairIsPromotedAndCast) {
  const std::vector<std::pair<DType, int>> all = {{kBool, 11}, {kU8, 0},  {kI8, 1},  {kI16, 2},
                                                  {kI32, 3},   {kI64, 4}, {kF16, 5}, {kBF16, 15},
                                                  {kF32, 6},   {kF64, 7}};
  for (const auto& [dtype, scalar_type] : all) {
    const auto x = Whole(dtype, {0, 1, 100.3, 127});
    for (const auto& [other, other_type] : all) {
      Op("mul.Tensor", {x, Whole(other, {1, 0, 99.1, 127})});
      Op("add.Tensor", {x, b_.Input(Tensor::Full(other, {}, 101.7))});
      Op("_to_copy", {x, other_type});
    }
    for (const int wide_unsigned : {27, 28, 29})
      Op("_to_copy", {Op("_to_copy", {x, wide_unsigned}), scalar_type});
  }
  ExpectAgreement();
}

TEST_F(DTypes, IntegersWrap) {
  for (const DType dtype : {kU8, kI8, kI16, kI32}) {
    const auto x = Whole(dtype, {RangeOf(dtype).lowest, RangeOf(dtype).highest, 77});
    for (const std::string name : {"neg", "abs", "sum"}) Op(name, {x});
    for (const std::string name : {"add.Tensor", "mul.Tensor", "matmul"}) Op(name, {x, x});
    Op("amax", {x});
    for (const int scalar_type : {0, 1, 2, 27, 28, 29}) Op("_to_copy", {x, scalar_type});
  }
  const auto large = Op("mul.Scalar", {Whole(kI64, {0x1p62, -3}), 3});
  Op("_to_copy", {Op("_to_copy", {large, 29}), 7});
  ExpectAgreement();
}

// A subject that hands over only the result, computed in fp64 and stored by `store`.
Verdict JudgeStore(DType dtype, const std::function<double(double)>& store) {
  test::Builder b;
  const Tensor x = test::As(dtype, test::Noise({16, 40}, 1));
  const Tensor w = test::As(dtype, test::Noise({40, 16}, 2));
  const auto result = b("relu", {b("mm", {b.Input(x), b.Input(w)})});
  const Program program = b.Return({result});
  const Tensor y(dtype, {16, 16});
  for (int64_t i = 0; i < y.size(); ++i) {
    double sum = 0;
    for (int64_t k = 0; k < 40; ++k) sum += x.At(i / 16 * 40 + k) * w.At(k * 16 + i % 16);
    y.Set(i, store(std::max(sum, 0.0)));
  }
  return RowOf(JudgeJob(JobOf(program, b.inputs()), {{{result.name, y}}}).ops, result.name).verdict;
}

TEST(HalfPrecision, AStoreThatTruncatesDivergesEvenBehindAnActivation) {
  for (const DType dtype : {kF16, kBF16}) {
    EXPECT_EQ(JudgeStore(dtype, std::identity()), Verdict::kAgree);
    const auto truncate = [dtype](double x) {
      const double step = std::ldexp(2 * UnitRoundoff(dtype), x == 0 ? 0 : std::ilogb(x));
      return std::floor(x / step) * step;
    };
    EXPECT_EQ(JudgeStore(dtype, truncate), Verdict::kDiverge);
  }
}

TEST(HalfPrecision, AnUnobservedValueMayOrMayNotHaveBeenRounded) {
  test::Builder b;
  const auto x = b.Input(Tensor::Of(kF16, {2}, {2048, 300}));
  const auto small = b.Input(Tensor::Of(kF16, {2}, {0.75, 0}));
  const auto difference = b("sub.Tensor", {b("add.Tensor", {x, small}), x});
  const Program program = b.Return({difference});
  const auto verdict = [&](double first) {
    const Observations seen = {{{difference.name, Tensor::Of(kF16, {2}, {first, 0})}}};
    return RowOf(JudgeJob(JobOf(program, b.inputs()), seen).ops, difference.name).verdict;
  };
  EXPECT_NE(verdict(0.75), Verdict::kDiverge);
  EXPECT_NE(verdict(0), Verdict::kDiverge);
  EXPECT_EQ(verdict(2), Verdict::kDiverge);
}

}  // namespace
}  // namespace difftest::harness
