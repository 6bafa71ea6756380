#include "fuzz/builder.h"
#include "fuzz/ops/operands.h"
#include "ir/case/program.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kCastTypes = {kF32, kF32, kF16, kF16, kI32, kI16, kU16, kI8, kU8, kBool};

Ref Scalar(Builder& b, DType dtype, double value) {
  return b.Constant(Tensor::Full(dtype, {}, value));
}

Generator Unary(DTypes dtypes, bool prefers_positive = false) {
  return [=](Builder& b) {
    b.Emit({b.Self({.dtypes = dtypes, .prefers_positive = prefers_positive})});
  };
}

void WithEpsilon(Builder& b) {
  const Ref x = b.Self({.dtypes = kMilFloats, .prefers_positive = true});
  b.Emit({x, b.Flip() ? Operand() : Scalar(b, b.dtype(x), b.Pick({0.0, 1e-6, 1e-3, 0.5}))});
}

void Power(Builder& b) {
  const Ref x = b.Self({.dtypes = kMilFloats, .prefers_positive = true});
  b.Emit({x, b.Flip() ? Scalar(b, b.dtype(x), b.Pick({2.0, 3.0, 1.0, 0.0, 0.5, -0.5, -1.0, 1.7}))
                      : b.Other(b.dtype(x), b.Partner(b.shape(x), true))});
}

void Clip(Builder& b) {
  const Ref x = b.Self({kMilFloats});
  const double low = b.Pick({0.0, -1.0, -0.3, -1e4});
  b.Emit({x, Scalar(b, b.dtype(x), low), Scalar(b, b.dtype(x), b.Pick({0.1, 1.0, 6.0, 1e4}))});
}

void Select(Builder& b) {
  const Ref x = b.Self({kMilAny});
  b.Emit({b.Other(kBool, b.Partner(b.shape(x), false)), x,
          b.Other(b.dtype(x), b.Partner(b.shape(x), false))});
}

}  // namespace

OpTable MilPointwise() {
  using enum Role;
  OpTable ops = {
      {"mil.abs", "x", Unary(kMilNumbers), kEpilogue},
      {"mil.add", "x y", TwoTensors(kMilNumbers), kEpilogue, 8},
      {"mil.cast", "x dtype",
       [](Builder& b) { b.Emit({b.Self({kCastTypes}), MilName(b.Pick(kCastTypes))}); }, kCopy, 5},
      {"mil.clip", "x alpha beta", Clip, kEpilogue},
      {"mil.floor_div", "x y", TwoTensors(kMilNumbers), kOther, 6},
      {"mil.identity", "x", Unary(kMilAny), kView, 1},
      {"mil.logical_and", "x y", TwoTensors(kBools), kOther, 1},
      {"mil.logical_not", "x", Unary(kBools), kOther, 1},
      {"mil.logical_or", "x y", TwoTensors(kBools), kOther, 1},
      {"mil.mul", "x y", TwoTensors(kMilNumbers), kEpilogue, 4},
      {"mil.pow", "x y", Power, kOther, 3},
      {"mil.real_div", "x y", TwoTensors(kMilNumbers), kEpilogue},
      {"mil.select", "cond a b", Select},
      {"mil.sqrt", "x", Unary(kMilFloats, true)},
      {"mil.square", "x", Unary(kMilNumbers), kEpilogue},
  };
  for (const std::string name :
       {"ceil", "exp", "floor", "relu", "round", "sigmoid", "silu", "tanh"})
    ops.push_back({"mil." + name, "x", Unary(kMilFloats), kEpilogue});
  for (const std::string name : {"inverse", "log", "rsqrt"})
    ops.push_back({"mil." + name, "x epsilon?", WithEpsilon});
  for (const std::string name : {"maximum", "minimum", "sub"})
    ops.push_back({"mil." + name, "x y", TwoTensors(kMilNumbers), kEpilogue});
  for (const std::string name :
       {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})
    ops.push_back({"mil." + name, "x y", TwoTensors(kMilNumbers), kOther, 1});
  return ops;
}

}  // namespace difftest::fuzz
