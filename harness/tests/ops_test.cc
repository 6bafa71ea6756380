// Every op of the engine under the judge: on each SIMD target, with the passes on and off.

#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Builder;
using test::Floats;
using test::Ints;
using test::kNone;
using test::Noise;

using Ops = JudgedProgram;

TEST_F(Ops, Unary) {
  const auto x = Input({3, 37});
  for (const std::string name :
       {"abs", "neg", "relu", "exp", "log", "sqrt", "rsqrt", "reciprocal", "sigmoid", "hardsigmoid",
        "hardswish", "tanh", "ceil", "floor", "round"}) {
    Op(name, {x});
    Op(name + "_", {b_("clone", {x})});
    if (!name.starts_with("hard")) Op(name, {Whole(DType::kI32, {1, 7, 20})});
    Op(name, {b_("mm", {x, Weight({37, 18})})});
  }
  for (const Builder::Operand& exponent :
       std::vector<Builder::Operand>{1, 2, 3, 0.5, -0.5, -2, 1.25})
    Op("pow.Tensor_Scalar", {x, exponent});
  Op("silu", {b_("mul.Scalar", {x, 30})});
  Op("clamp", {x, -1, 0.3});
  Op("clamp", {x, kNone, 0.3});
  Op("clamp", {Whole(DType::kI8, {-100, 5}), 0, kNone});
  Op("clamp.Tensor", {x, Input({37}), Input({3, 1})});
  Op("logical_or",
     {Op("logical_not", {Op("floor", {x})}), Op("logical_and", {x, Op("round", {x})})});
  ExpectAgreement();
}

TEST_F(Ops, Binary) {
  const auto x = Input({4, 1, 19});
  const auto y = Input({5, 1});
  for (const std::string name : {"add", "sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge"}) {
    Op(name + ".Tensor", {x, y});
    Op(name + ".Scalar", {x, 0.1});
    Op(name + ".Scalar", {Whole(DType::kI64, {-3, 2, 9}), 2});
  }
  for (const std::string name : {"maximum", "minimum", "max.other", "min.other"}) Op(name, {x, y});
  Op("add.Tensor", {x, y, 0.3});
  Op("sub.Tensor", {x, y, -7});
  Op("rsub.Scalar", {x, 1.7, 3});
  ExpectAgreement();
}

TEST_F(Ops, Promotion) {
  const auto bytes = Whole(DType::kU8, {0, 200, 255});
  const auto flags = Whole(DType::kBool, {1, 0, 1});
  Op("add.Tensor", {bytes, Whole(DType::kI8, {-100, 100, 1})});
  Op("add.Tensor", {bytes, b_.Input(Tensor::Full(DType::kI64, {}, 100))});
  Op("add.Tensor", {flags, flags});
  Op("mul.Scalar", {bytes, 0.5});
  Op("mul.Scalar", {flags, 3});
  Op("mul.Tensor", {bytes, b_.Input(Floats({}, {1.5}))});
  ExpectAgreement();
}

TEST_F(Ops, SelectionAndCasts) {
  const auto x = Input({3, 4});
  const auto mask = Op("gt.Scalar", {Input({4}), 0});
  Op("where.self", {mask, x, Input({3, 1})});
  Op("where.ScalarOther", {mask, x, -1e38});
  Op("where.ScalarSelf", {mask, 2, x});
  Op("where.Scalar", {mask, 1, 0.1});
  Op("masked_fill.Scalar", {x, mask, 0.1});
  Op("masked_fill.Tensor", {x, mask, Input({})});
  for (const int dtype : {1, 2, 3, 4, 6, 11}) Op("_to_copy", {x, dtype});
  Op("to.dtype", {mask, 6});
  Op("embedding", {Weight({5, 3}), Whole(DType::kI32, {4, 0, 4})});
  ExpectAgreement();
}

TEST_F(Ops, Creation) {
  const auto x = Input({2, 3});
  for (const std::string name : {"zeros", "ones"}) {
    Op(name, {Ints{2, 3}, 4});
    Op(name + "_like", {x});
    Op("new_" + name, {x, Ints{4}});
  }
  Op("full", {Ints{3}, 7});
  Op("full_like", {x, 0.1});
  Op("scalar_tensor", {3});
  Op("arange", {5});
  Op("repeat", {x, Ints{2, 1, 3}});
  Op("lift_fresh_copy", {x});
  ExpectAgreement();
}

TEST_F(Ops, Views) {
  const auto x = Input({2, 3, 4});
  const auto permuted = Op("permute", {x, Ints{2, 0, -2}});
  Op("reshape", {permuted, Ints{-1, 3}});
  Op("_unsafe_view", {x, Ints{6, 4}});
  Op("contiguous", {permuted});
  Op("t", {Op("view", {Op("detach", {x}), Ints{4, 6}})});
  Op("flatten.using_ints", {Op("transpose.int", {Op("alias", {x}), 0, -1}), 1, 2});
  Op("slice.Tensor", {x, -1, -3, 100, 2});
  Op("slice.Tensor", {x, 1, 2, 1});
  Op("squeeze.dim", {Op("unsqueeze", {Op("select.int", {x, 1, -1}), -1}), 2});
  Op("expand", {Input({3, 1}), Ints{2, -1, 5}});
  Op("dropout", {x, 0.5, false});
  ExpectAgreement();
}

TEST_F(Ops, WritesThroughViews) {
  const auto x = Input({4, 6});
  const auto base = Op("exp", {x});
  const auto columns = Op("slice.Tensor", {base, 1, 1, 6, 2});
  Op("t", {base});
  Op("copy_", {columns, Input({3})});
  Op("fill_.Scalar", {Op("select.int", {base, 0, 2}), 7});
  Op("add_.Tensor", {columns, Input({4, 1})});
  Op("zero_", {Op("select.int", {x, 1, 0})});
  // PyTorch keeps the transposed layout here, so contiguous() copies and the write stays private.
  Op("neg_", {Op("contiguous", {Op("abs", {Op("t", {x})})})});
  ExpectAgreement();
}

// Whether flatten is a view, and so whether the write reaches the tensor, depends on its strides.
TEST_F(Ops, ResultsHavePyTorchsStrides) {
  const auto matrix = Op("t", {Input({3, 4})});
  const auto image = Op("permute", {Input({1, 4, 5, 3}), Ints{0, 3, 1, 2}});
  const auto plain = Input({1, 3, 4, 5});
  for (const Builder::Ref& tensor : {
           Op("new_zeros", {matrix, Ints{4, 3}}),
           Op("zeros_like", {matrix}),
           Op("zeros_like", {matrix, kNone, kNone, kNone, kNone, 0}),
           Op("_to_copy", {matrix, 6, kNone, kNone, kNone, false, 0}),
           Op("clone", {plain, 2}),
           Op("contiguous", {plain, 2}),
           Op("conv2d", {image, Weight({2, 3, 2, 2})}),
           Op("max_pool2d", {image, Ints{2}}),
           Op("add.Tensor", {matrix, Input({2, 1, 1})}),
       }) {
    Op("fill_.Scalar", {Op("flatten.using_ints", {tensor}), 7});
  }
  Op("fill_.Scalar", {Op("expand", {Op("exp", {Input({3, 1})}), Ints{3, 4}}), 7});
  ExpectAgreement();
}

TEST_F(Ops, NumbersAreNarrowedBeforeTheyCancel) {
  const auto x = b_.Input(Floats({3}, {0.1, 0.1000001, 16777218}));
  Op("sub.Tensor", {x, 0.1});
  Op("sub.Tensor", {x, Whole(DType::kI64, {0, 0, 16777217})});
  const auto written = Op("abs", {x});
  Op("mul_.Scalar", {Op("select.int", {written, 0, 2}), 3});
  Op("gt.Scalar", {written, 0.1});
  ExpectAgreement();
}

// Roundings of constant data all lean one way, and which way depends on when it is scaled.
TEST_F(Ops, AveragesAndScaledSumsOfConstants) {
  const Tensor planes(DType::kF32, {1, 64, 56, 56});
  const Tensor levels = Noise({64}, 1);
  for (int64_t i = 0; i < planes.size(); ++i) planes.Set(i, levels.At(i / (int64_t{56} * 56)));
  const auto x = b_.Input(planes);
  Op("adaptive_avg_pool2d", {x, Ints{1, 1}});
  Op("mean.dim", {x, Ints{2, 3}});
  ExpectAgreement();
}

TEST_F(Ops, MatrixProducts) {
  const auto x = Input({2, 5, 70});
  const auto matrix = Input({5, 70});
  const auto vector = Input({70});
  Op("linear", {x, Weight({33, 70}), Weight({33})});
  Op("linear", {vector, Weight({3, 70})});
  Op("addmm", {Weight({9}), matrix, Weight({70, 9})});
  Op("mm", {Op("t", {matrix}), matrix});
  Op("bmm", {x, Op("transpose.int", {x, 1, 2})});
  Op("matmul", {Input({3, 1, 4, 5}), x});
  Op("matmul", {x, vector});
  Op("matmul", {vector, vector});
  Op("matmul", {vector, Input({2, 70, 3})});
  ExpectAgreement();
}

TEST_F(Ops, ConvolutionWithBatchNormWholeAndDecomposed) {
  const auto x = Input({2, 6, 9, 8});
  const auto variance = b_.Weight(Floats({6}, {0.5, 1, 2, 3, 1e-3, 9}));
  for (const int groups : {1, 2, 6}) {
    const auto convolve = [&] {
      return b_("convolution", {x, Weight({6, 6 / groups, 3, 3}), Weight({6}), Ints{1}, Ints{2, 1},
                                Ints{2, 1}, false, Ints{}, groups});
    };
    Op("hardswish",
       {b_("add.Tensor", {b_("batch_norm", {convolve(), Weight({6}), kNone, Weight({6}), variance,
                                            false, 0.1, 1e-5, false}),
                          x})});
    Op("add.Tensor",
       {b_("mul.Tensor", {b_("sub.Tensor", {convolve(), Weight({6, 1, 1})}), Weight({6, 1, 1})}),
        Weight({6, 1, 1})});
  }
  ExpectAgreement();
}

TEST_F(Ops, PoolsAndReductions) {
  const auto x = Input({2, 5, 11, 7});
  for (const bool ceil_mode : {false, true}) {
    Op("max_pool2d", {x, Ints{3, 2}, Ints{3, 2}, Ints{1, 1}, Ints{1, 1}, ceil_mode});
    Op("max_pool2d", {x, Ints{2}, Ints{4}, Ints{0}, Ints{3}, ceil_mode});
  }
  Op("adaptive_avg_pool2d", {x, Ints{4, 9}});
  Op("_adaptive_avg_pool2d", {Input({3, 4, 4}), Ints{1, 1}});
  for (const std::string name : {"sum.dim_IntList", "mean.dim", "amax"}) {
    Op(name, {x, Ints{-1}, true});
    Op(name, {x, Ints{2, 0}});
  }
  Op("sum", {x});
  Op("mean", {x});
  Op("softmax.int", {x, 1});
  Op("_softmax", {x, -1, false});
  ExpectAgreement();
}

// Both sides read the same Program, so its meaning is pinned with values worked out by hand.
TEST(Eras, BothSidesGiveTheKnownResult) {
  struct Case {
    std::string sample;
    Tensor input;
    Tensor weight;  // For the one that is elided, if any.
    std::vector<Tensor> results;
  };
  const Tensor pair = Floats({2}, {1, 2});
  const std::vector<Case> cases = {
      {"npcomp", Floats({1, 2}, {1, 2}), Floats({2}, {10, 20}), {Floats({2}, {11, 22})}},
      {"control_flow", pair, {}, {Floats({2}, {-8, -16}), Tensor::Full(DType::kI64, {}, 4)}},
      {"object_graph", pair, {}, {Floats({2}, {-42, -316})}},
      {"global_slots", pair, {}, {Floats({2}, {5, 20})}},
      {"turbine", Floats({1, 2}, {1, 1}), Floats({2, 2}, {1, 2, 3, 4}), {Floats({1, 2}, {4, 5})}},
      {"generic", pair, {}, {Floats({2}, {3, 6})}},
  };
  for (const Case& known : cases) {
    SCOPED_TRACE(known.sample);
    const Program program =
        ReadProgram(test::SourcePath("ir/mlir/testdata/" + known.sample + ".mlir"));
    reference::Job job = JobOf(program, {known.input});
    if (known.weight.defined()) job.weights[0] = known.weight;
    EXPECT_EQ(reference::Native(job).Run().results, known.results);
    EXPECT_EQ(LoadEngine(job, {}).Run(job.inputs).results, known.results);
    EXPECT_THAT(Complaints(JudgeJob(job, EngineSubject({}).Run(job, {})).ops), testing::IsEmpty());
  }
}

TEST(Eras, KeysTellFunctionsAndRepeatsApart) {
  const Program program = ReadProgram(test::SourcePath("ir/mlir/testdata/control_flow.mlir"));
  const reference::Job job = JobOf(program, {Floats({2}, {1, 2})});
  EXPECT_THAT(KeysWith(Verdict::kAgree, JudgeJob(job, EngineSubject({}).Run(job, {})).ops),
              testing::IsSupersetOf({"double/y@0", "double/y@1", "negated@0", "double/y@2"}));
}

}  // namespace
}  // namespace difftest::harness
