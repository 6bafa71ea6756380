// ONNX's pointwise ops and its reductions.

#include "fuzz/builder.h"
#include "fuzz/ops/float8.h"
#include "fuzz/ops/operands.h"
#include "ir/onnx/types.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kSums = {kF32, kF32, kF32, kF32, kF16, kF64, kI32, kI64};
constexpr std::array kIntegers = {kU8, kI8, kI16, kU16, kI32, kU32, kI64};
constexpr std::array kUnsigned = {kU8, kU16, kU32};

// Each further argument is left out, or is one of these numbers.
Generator Unary(DTypes dtypes, bool prefers_positive = false, int numbers = 0) {
  return [=](Builder& b) {
    std::vector<Operand> operands = {
        b.Self({.dtypes = dtypes, .prefers_positive = prefers_positive})};
    for (int i = 0; i < numbers; ++i) operands.push_back(b.Maybe(b.Pick({0.1, 0.5, 1.0, 2.0})));
    b.Emit(operands);
  };
}

void Cast(Builder& b) {
  if (b.OneIn(12)) {
    const Ref x = ToBeRounded(b, kFloats, formats::kE2M1);
    // No tensor holds four bits, so a file could not return them.
    b.Emit({b.Op("onnx.Cast", {x, onnx::CodeOf(kF8E4M3Fn, 4)}), onnx::CodeOf(kF32)});
    return;
  }
  const auto [x, dtype] = DrawCast(b, kNumbersAndBool);
  b.Emit({x, onnx::CodeOf(dtype), IsFloat8(dtype) ? b.Maybe(b.Between(0, 1)) : kNone});
}

// Whole numbers from `least` to `most`, that broadcast with `x`.
Ref Small(Builder& b, Ref x, int64_t least, int64_t most) {
  const Tensor y(b.dtype(x), b.Partner(b.shape(x), true));
  for (int64_t i = 0; i < y.size(); ++i) y.Set(i, static_cast<double>(b.Between(least, most)));
  return b.Constant(y);
}

void Divide(Builder& b) {
  const Ref x = b.Self({kNumbers});
  const bool is_float = IsFloat(b.dtype(x));
  std::vector<Operand> operands = {x, is_float ? b.Beside(x, b.dtype(x), true) : Small(b, x, 1, 9)};
  if (b.op() == "onnx.Mod") operands.emplace_back(is_float || b.Flip());
  b.Emit(operands);
}

void Power(Builder& b) {
  const Ref x = b.Self({.dtypes = kFloats, .prefers_positive = true});
  const Tensor usual = Tensor::Full(b.dtype(x), {}, b.Pick({2.0, 3.0, 1.0, 0.5, -1.0, 1.7}));
  b.Emit({x, b.Flip() ? b.Constant(usual) : b.Beside(x, b.dtype(x), true)});
}

void Shift(Builder& b) {
  const Ref x = b.Self({kUnsigned});
  b.Emit({x, Small(b, x, 0, 7), b.Pick({"LEFT", "RIGHT"})});
}

void Variadic(Builder& b) {
  Refs inputs = {b.Self({kFloats})};
  for (int64_t more = b.Between(0, 2); more > 0; --more)
    inputs.push_back(b.Beside(inputs[0], b.dtype(inputs[0]), false));
  b.Emit({inputs});
}

void Clip(Builder& b) {
  const Ref x = b.Self({kNumbers});
  const auto limit = [&](double value) {
    return b.OneIn(4) ? Operand() : b.Constant(Tensor::Full(b.dtype(x), {}, value));
  };
  b.Emit({x, limit(b.Pick({0, 1})), limit(b.Pick({0, 1, 6, 100}))});
}

void Where(Builder& b) {
  const Ref x = b.Self({kNumbers});
  b.Emit({b.Other(kBool, b.Partner(b.shape(x), false)), x, b.Beside(x, b.dtype(x), false)});
}

void WithOneOfItsOwn(Builder& b) {
  const Ref x = b.Self({kFloats});
  b.Emit({x, b.Parameter(b.dtype(x), b.Partner(b.shape(x), false))});
}

Generator Reduce(DTypes dtypes, bool prefers_positive = false) {
  return [=](Builder& b) {
    const Ref x = b.Self({dtypes, 1, 5, false, prefers_positive});
    b.Emit({x, b.OneIn(5) ? Operand() : b.Axes(b.rank(x)), b.Flip(), b.OneIn(8)});
  };
}

// (x, axis), and so many flags.
Generator AlongAxis(DTypes dtypes, int flags) {
  return [=](Builder& b) {
    const Ref x = b.Self({dtypes, 1, 5, false});
    std::vector<Operand> operands = {x, b.Axis(b.rank(x))};
    for (int i = 0; i < flags; ++i) operands.emplace_back(b.Flip());
    b.Emit(operands);
  };
}

void TopK(Builder& b) {
  const Ref x = b.Self({kSums, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  b.Emit({x, Ints{b.Size(b.shape(x)[axis])}, b.Spelled(axis, b.rank(x)), b.Flip()}, 2);
}

}  // namespace

OpTable OnnxPointwise() {
  using enum Role;
  OpTable ops = {
      {"Abs", "X", Unary(kNumbers), kEpilogue},
      {"ArgMax", "data axis=0 keepdims=1 select_last_index=0", AlongAxis(kSums, 2), kReduction},
      {"ArgMin", "data axis=0 keepdims=1 select_last_index=0", AlongAxis(kSums, 2), kReduction},
      {"BitShift", "X Y direction", Shift},
      {"BitwiseNot", "X", Unary(kIntegers)},
      {"Cast", "input to saturate=1", Cast, kCopy, 6},
      {"CastLike", "input target_type",
       [](Builder& b) { b.Emit({b.Self({kFloats}), b.Other(b.Pick(kFloats), {1})}); }, kCopy},
      {"Clip", "input min? max?", Clip, kEpilogue, 4},
      {"CumProd", "x axis exclusive=0 reverse=0", AlongAxis(kSums, 2), kAlone, 1, true, 26},
      {"CumSum", "x axis exclusive=0 reverse=0", AlongAxis(kSums, 2), kReduction},
      {"Div", "A B", Divide, kEpilogue, 4},
      {"Dropout", "data", Unary(kFloats), kView},
      {"Elu", "X alpha=1", Unary(kFloats, false, 1), kEpilogue},
      {"Gelu", "X approximate?", [](Builder& b) { b.Emit({b.Self({kFloats}), b.Maybe("tanh")}); },
       kEpilogue},
      {"HardSigmoid", "X alpha? beta?", Unary(kFloats, false, 2), kEpilogue},
      {"Identity", "input", Unary(kAny), kView},
      {"IsInf", "X detect_negative=1 detect_positive=1",
       [](Builder& b) { b.Emit({b.Self({kFloats}), b.Flip(), b.Flip()}); }},
      {"LeakyRelu", "X alpha?", Unary(kFloats, false, 1), kEpilogue},
      {"Log", "input", Unary(kFloats, true), kEpilogue},
      {"Mod", "A B fmod", Divide},
      {"Not", "X", Unary(kBools)},
      {"PRelu", "X slope", WithOneOfItsOwn, kEpilogue},
      {"Pow", "X Y", Power, kEpilogue},
      {"ReduceLogSum", "data axes? keepdims=1 noop_with_empty_axes=0", Reduce(kFloats, true),
       kReduction},
      {"Relu", "X", Unary(kFloats), kEpilogue, 6},
      {"Selu", "X alpha? gamma?", Unary(kFloats, false, 2), kEpilogue},
      {"Sqrt", "X", Unary(kFloats, true), kEpilogue},
      {"ThresholdedRelu", "X alpha=1", Unary(kFloats, false, 1), kEpilogue},
      {"TopK", "X K axis=-1 largest=1", TopK, kReduction},
      {"Where", "condition X Y", Where},
  };
  const auto add = [&](std::initializer_list<const char*> names, const OpRow& like) {
    for (const char* name : names) (ops.emplace_back(like)).name = name;
  };
  add({"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Sign",
       "Sin", "Sinh", "Softsign", "Tan", "Tanh"},
      {"", "input", Unary(kFloats), kEpilogue, 1});
  add({"Ceil", "Floor", "HardSwish", "IsNaN", "Mish", "Neg", "Reciprocal", "Round", "Sigmoid",
       "Softplus"},
      {"", "X", Unary(kFloats), kEpilogue, 1});
  add({"Add", "Mul", "Sub"}, {"", "A B", TwoTensors(kNumbers), kEpilogue, 6});
  add({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"},
      {"", "A B", TwoTensors(kNumbers), kOther, 1});
  add({"And", "Or", "Xor"}, {"", "A B", TwoTensors(kBools), kOther, 1});
  add({"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, {"", "A B", TwoTensors(kIntegers), kOther, 1});
  add({"Max", "Mean", "Min", "Sum"}, {"", "data_0", Variadic, kEpilogue, 1});
  add({"Hardmax", "LogSoftmax", "Softmax"}, {"", "input axis?", AlongAxis(kFloats, 0), kReduction});
  const std::string reduction = "data axes? keepdims=1 noop_with_empty_axes=0";
  add({"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"},
      {"", reduction, Reduce(kSums), kReduction});
  add({"ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"},
      {"", reduction, Reduce(kFloats), kReduction, 1});
  return WithPrefix("onnx.", ops);
}

}  // namespace difftest::fuzz
