#include <algorithm>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

// Wide integers are what a comparison in the wrong type gets wrong.
constexpr std::array kCompared = {kF32, kF32, kF32, kF16, kBF16, kF64, kU8,
                                  kI8,  kI16, kI32, kI32, kI64,  kI64, kBool};

// Mostly the same dtype. What is written in place has to hold the promoted result.
DType DTypeBeside(Builder& b, Ref x, DTypes dtypes) {
  const DType own = b.dtype(x);
  const DType other = b.OneIn(4) ? b.Pick(dtypes) : own;
  const bool is_higher = !IsFloat(own) && (IsFloat(other) || (own == kBool && other != kBool));
  return b.in_place() && is_higher ? own : other;
}

Operand NumberBeside(Builder& b, Ref x) {
  return b.Number(!b.in_place() && b.OneIn(6) ? kF32 : b.dtype(x));
}

Generator Unary(DTypes dtypes) {
  return [=](Builder& b) { b.Emit({b.Self({dtypes})}); };
}

// A function that gives floats for integers too.
Generator Real(bool prefers_positive = false) {
  return [=](Builder& b) {
    b.Emit({b.Self({.dtypes = b.in_place() ? DTypes(kFloats) : kNumbers,
                    .prefers_positive = prefers_positive})});
  };
}

std::vector<Operand> Pair(Builder& b, DTypes dtypes) {
  const Ref x = b.Self({dtypes});
  if (b.op().ends_with(".Scalar")) return {x, NumberBeside(b, x)};
  const Ref other = b.Beside(x, DTypeBeside(b, x, dtypes), !b.in_place());
  if (!b.in_place() && b.OneIn(4)) return {other, x};
  return {x, other};
}

Generator Binary(DTypes dtypes) {
  return [=](Builder& b) { b.Emit(Pair(b, dtypes)); };
}

void Divide(Builder& b) { b.Emit(Pair(b, b.in_place() ? DTypes(kFloats) : kNumbers)); }

void WithAlpha(Builder& b) {
  std::vector<Operand> operands = Pair(b, kNumbers);
  const DType dtype = b.dtype(std::get<Ref>(operands[0]));
  operands.push_back(b.OneIn(3) ? b.Number(IsFloat(dtype) ? dtype : kU8) : Operand(1));
  b.Emit(operands);
}

void Clamp(Builder& b) {
  const Ref x = b.Self({kNumbers});
  const auto limit = [&]() -> Operand {
    if (!b.op().ends_with(".Tensor")) return NumberBeside(b, x);
    const DType dtype = DTypeBeside(b, x, kNumbers);
    return b.Other(dtype, b.Partner(b.shape(x), false));
  };
  const int64_t absent = b.Between(0, 3);
  b.Emit({x, absent == 0 ? kNone : limit(), absent == 1 ? kNone : limit()});
}

void Power(Builder& b) {
  const auto exponent = b.Pick<Operand>({2, 2, 3, 1, 0, -1, -2, 5, 2.0, 0.5, -0.5, 1.5, 0.3});
  const bool is_real = std::holds_alternative<double>(exponent);
  const bool takes_integers =
      is_real || (std::get<int64_t>(exponent) >= 1 && std::get<int64_t>(exponent) <= 3);
  b.Emit(
      {b.Self({.dtypes = takes_integers ? DTypes(kNumbers) : kFloats, .prefers_positive = is_real}),
       exponent});
}

constexpr std::array kWhole = {kU8, kI8, kI16, kI32, kI64, kBool};

// An integer divisor is neither 0 nor −1, on which the processor may trap.
std::vector<Operand> Quotient(Builder& b) {
  const Ref x = b.Self({kNumbers});
  const DType dtype = b.dtype(x);
  const bool is_number = b.op().find(".Scalar") != std::string::npos;
  if (IsFloat(dtype))
    return {x, is_number ? b.Pick<Operand>({2, -3, 0.5, 0.1, -1.5})
                         : b.Beside(x, dtype, !b.in_place())};
  const int64_t least = dtype == kU8 || b.Flip() ? 1 : -8;
  if (is_number) {
    // One in seven does not fit the dtype, and wraps.
    const int64_t number = b.Between(least, least + 6);
    const bool wraps = number == least + 6 && dtype != kI64;
    return {x, number + (wraps ? int64_t{1} << (8 * SizeOf(dtype)) : 0)};
  }
  const Shape shape = b.Partner(b.shape(x), false);
  return {x, b.Input(FillBetween(dtype, shape, least, least + 6, b.Bits()))};
}

void Remainder(Builder& b) { b.Emit(Quotient(b)); }

void DivideByMode(Builder& b) {
  std::vector<Operand> operands = Quotient(b);
  const bool may_be_true = IsFloat(b.dtype(std::get<Ref>(operands[0]))) || !b.in_place();
  operands.push_back(may_be_true && b.OneIn(5) ? Operand() : b.Pick({"floor", "trunc"}));
  b.Emit(operands);
}

void Bitwise(Builder& b) {
  const Ref x = b.Self({kWhole});
  const DType dtype = DTypeBeside(b, x, kWhole);
  b.Emit(
      {x, b.op().ends_with(".Scalar") ? b.Number(b.dtype(x)) : b.Beside(x, dtype, !b.in_place())});
}

void Shift(Builder& b) {
  const Ref x = b.Self({DTypes(kWhole).first(kWhole.size() - 1)});
  const auto width = static_cast<int64_t>(8 * SizeOf(b.dtype(x)));
  const int64_t least = b.dtype(x) == kU8 ? 0 : -1;
  b.Emit({x, b.op().ends_with(".Scalar")
                 ? Operand(b.Between(least, width + 1))
                 : b.Input(FillBetween(b.dtype(x), b.Partner(b.shape(x), false), least, width + 1,
                                       b.Bits()))});
}

void IsClose(Builder& b) {
  const Ref x = b.Self({kFloats});
  b.Emit(
      {x, b.Beside(x, b.dtype(x), true), b.Pick({1e-5, 0.1, 1.0}), b.Pick({1e-8, 0.5}), b.Flip()});
}

void PowerOfTensors(Builder& b) {
  const Ref x = b.Self({.dtypes = kNumbers, .prefers_positive = true});
  const Shape shape = b.Partner(b.shape(x), false);
  const int64_t least = b.dtype(x) == kU8 ? 0 : -2;
  b.Emit({x, IsFloat(b.dtype(x)) && b.Flip()
                 ? b.Other(b.dtype(x), shape)
                 : b.Input(FillBetween(b.dtype(x), shape, least, 5, b.Bits()))});
}

void PowerOfNumber(Builder& b) {
  b.Emit({b.Pick<Operand>({2, 1, 10000, 0.5, 2.5}), b.Self({kFloats})});
}

// A function that is defined only near 0, or only from 1 on.
Generator RealBetween(double least, double most) {
  return [=](Builder& b) {
    const Ref x = b.Self({b.in_place() ? DTypes(kFloats) : kNumbers});
    const Ref root = b.Root(x);
    if (b.IsFresh(x) && !b.OneIn(4)) {
      const Tensor inside(b.dtype(x), b.shape(root));
      for (int64_t i = 0; i < inside.size(); ++i)
        inside.Set(i, std::max(least + (most - least) * b.Uniform(), RangeOf(b.dtype(x)).lowest));
      b.result()[root].contents = inside;
      b.result()[root].pattern = Pattern::kChosen;
    }
    b.Emit({x});
  };
}

// An activation, each of whose parameters is one of those given.
Generator Activation(const std::vector<std::vector<Operand>>& choices) {
  return [choices](Builder& b) {
    std::vector<Operand> operands = {b.Self({kFloats})};
    for (const std::vector<Operand>& choice : choices) operands.push_back(b.Pick(choice));
    b.Emit(operands);
  };
}

void Limit(Builder& b) {
  const Ref x = b.Self({kNumbers});
  const DType dtype = DTypeBeside(b, x, kNumbers);
  b.Emit({x, b.op().ends_with(".Tensor") ? b.Beside(x, dtype, false) : NumberBeside(b, x)});
}

void HardTanh(Builder& b) {
  const Ref x = b.Self({kNumbers});
  if (IsFloat(b.dtype(x))) {
    b.Emit({x, b.Pick({-1.0, 0.0, -0.3}), b.Pick({1.0, 6.0, 0.1})});
  } else {
    b.Emit({x, b.dtype(x) == kU8 ? 1 : -2, b.Between(2, 7)});
  }
}

void LeakyByChannel(Builder& b) {
  const Ref x = b.Self({kFloats});
  b.Emit({x, b.Parameter(b.dtype(x), {b.rank(x) > 1 && !b.OneIn(3) ? b.shape(x)[1] : 1})});
}

void Gated(Builder& b) {
  const int64_t rows = b.Size(9);
  const Ref x = b.Self({kFloats, 1, 5, false, false, {rows, 2 * b.Size(20)}});
  b.Emit({x, b.shape(x)[0] % 2 == 0 && b.Flip() ? 0 : -1});
}

void AngleInto(Builder& b) {
  const Ref x = b.Self({kFloats});
  b.Emit({x, b.Beside(x, b.dtype(x), false), b.Input(b.Data(b.dtype(x), b.shape(x)))});
}

void MaskedFill(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  const Ref mask = b.Other(kBool, b.Partner(b.shape(x), false));
  Operand value = b.op().ends_with(".Tensor") ? b.Other(b.dtype(x), {}) : b.Number(b.dtype(x));
  if (std::holds_alternative<double>(value) && b.OneIn(4)) value = -HUGE_VAL;
  b.Emit({x, mask, value});
}

Generator Where(bool first_is_number, bool second_is_number) {
  return [=](Builder& b) {
    const Ref x = b.Self({first_is_number && second_is_number ? DTypes(kBools) : kNumbersAndBool});
    if (first_is_number && second_is_number) {
      b.Emit({x, b.Number(kF32), b.Number(kF32)});
      return;
    }
    const Ref condition = b.Other(kBool, b.Partner(b.shape(x), false));
    const DType dtype = DTypeBeside(b, x, kNumbersAndBool);
    const Operand other = first_is_number || second_is_number
                              ? NumberBeside(b, x)
                              : b.Other(dtype, b.Partner(b.shape(x), false));
    b.Emit({condition, first_is_number ? other : x, first_is_number ? x : other});
  };
}

}  // namespace

OpTable AtenPointwise() {
  using enum Role;
  OpTable ops = {
      {"aten.abs", "self", Unary(kNumbers), kEpilogue},
      {"aten.add.Scalar", "self other alpha=1", WithAlpha, kEpilogue},
      {"aten.add.Tensor", "self other alpha=1", WithAlpha, kEpilogue, 16},
      {"aten.ceil", "self", Unary(kNumbers), kEpilogue},
      {"aten.clamp", "self min? max?", Clamp, kEpilogue, 4},
      {"aten.clamp.Tensor", "self min? max?", Clamp, kEpilogue},
      {"aten.div.Scalar", "self other", Divide, kEpilogue},
      {"aten.div.Tensor", "self other", Divide, kEpilogue, 4},
      {"aten.exp", "self", Real(), kEpilogue},
      {"aten.floor", "self", Unary(kNumbers), kEpilogue},
      {"aten.hardsigmoid", "self", Unary(kFloats), kEpilogue},
      {"aten.hardswish", "self", Unary(kFloats), kEpilogue},
      {"aten.log", "self", Real(true)},
      {"aten.logical_and", "self other", Binary(kNumbersAndBool)},
      {"aten.logical_not", "self", Unary(kNumbersAndBool)},
      {"aten.logical_or", "self other", Binary(kNumbersAndBool)},
      {"aten.masked_fill.Scalar", "self mask value", MaskedFill},
      {"aten.masked_fill.Tensor", "self mask value", MaskedFill},
      {"aten.mul.Scalar", "self other", Binary(kNumbers), kEpilogue, 5},
      {"aten.mul.Tensor", "self other", Binary(kNumbersAndBool), kEpilogue, 6},
      {"aten.neg", "self", Unary(kNumbers), kEpilogue},
      {"aten.reciprocal", "self", Real(), kEpilogue},
      {"aten.relu", "self", Unary(kNumbers), kEpilogue, 10},
      {"aten.round", "self", Unary(kNumbers), kEpilogue},
      {"aten.rsqrt", "self", Real(true)},
      {"aten.sigmoid", "self", Real(), kEpilogue},
      {"aten.silu", "self", Unary(kFloats), kEpilogue},
      {"aten.sqrt", "self", Real(true)},
      {"aten.sub.Scalar", "self other alpha=1", WithAlpha, kEpilogue},
      {"aten.sub.Tensor", "self other alpha=1", WithAlpha, kEpilogue, 6},
      {"aten.tanh", "self", Real(), kEpilogue},
  };
  for (const std::string name : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    ops.push_back({"aten." + name + ".Scalar", "self other", Binary(kNumbers), kOther, 1});
    ops.push_back({"aten." + name + ".Tensor", "self other", Binary(kCompared)});
  }
  ops.insert(ops.end(),
             {
                 {"aten.acos", "self", RealBetween(-1, 1), kEpilogue, 1},
                 {"aten.acosh", "self", RealBetween(1, 9), kEpilogue, 1},
                 {"aten.asin", "self", RealBetween(-1, 1), kEpilogue, 1},
                 {"aten.atan2", "self other", Binary(kFloats), kOther, 1},
                 {"aten.atanh", "self", RealBetween(-1, 1), kEpilogue, 1},
                 {"aten.bitwise_not", "self", Unary(kWhole), kOther, 1},
                 {"aten.celu", "self alpha=1", Activation({{1.0, 0.5, 2.0}}), kEpilogue, 1},
                 {"aten.div.Scalar_mode", "self other rounding_mode?", DivideByMode, kOther, 1},
                 {"aten.div.Tensor_mode", "self other rounding_mode?", DivideByMode},
                 {"aten.elu", "self alpha=1 scale=1 input_scale=1",
                  Activation({{1.0, 1.0, 0.3}, {1, 1, 1.7}, {1, 1, 0.5}}), kEpilogue},
                 {"aten.floor_divide.Scalar", "self other", Remainder, kOther, 1},
                 {"aten.gelu", "self approximate", Activation({{"none", "tanh"}}), kEpilogue, 6},
                 {"aten.hardtanh", "self min_val max_val", HardTanh, kEpilogue},
                 {"aten.leaky_relu", "self negative_slope", Activation({{0.01, 0.2, -0.5, 3.0}}),
                  kEpilogue},
                 {"aten.logical_xor", "self other", Binary(kNumbersAndBool), kOther, 1},
                 {"aten.mish", "self", Unary(kFloats), kEpilogue, 1},
                 {"aten.relu6", "self", Unary(kFloats), kEpilogue, 1},
                 {"aten.round.decimals", "self decimals", Activation({{1, 2, 2, 3, 6, 0, -1, -2}}),
                  kOther, 1},
                 {"aten.selu", "self", Unary(kFloats), kEpilogue, 1},
                 {"aten.sign", "self", Unary(kNumbersAndBool), kEpilogue, 1},
                 {"aten.square", "self", Unary(kNumbers), kEpilogue, 1},
                 {"aten.trunc", "self", Unary(kNumbers), kEpilogue, 1},
             });
  for (const std::string name :
       {"asinh", "atan", "cos", "cosh", "erf", "erfc", "exp2", "expm1", "sin", "sinh", "tan"})
    ops.push_back({"aten." + name, "self", Real(), kEpilogue, 1});
  for (const std::string name : {"log10", "log1p", "log2"})
    ops.push_back({"aten." + name, "self", Real(true), kOther, 1});
  for (const std::string name : {"max", "max.Tensor", "min", "min.Tensor"})
    ops.push_back({"aten.clamp_" + name, "self " + name.substr(0, 3), Limit, kOther, 1});
  for (const std::string overload : {".Scalar", ".Tensor"}) {
    for (const std::string name : {"aten.fmod", "aten.remainder"})
      ops.push_back({name + overload, "self other", Remainder, kOther, 1});
    for (const std::string name : {"aten.bitwise_and", "aten.bitwise_or", "aten.bitwise_xor"})
      ops.push_back({name + overload, "self other", Bitwise, kOther, 1});
  }
  for (size_t i = 0, count = ops.size(); i < count; ++i) ops.push_back(InPlace(ops[i]));

  for (const std::string name : {"aten.__and__", "aten.__or__", "aten.__xor__"}) {
    for (const char* overload : {".Scalar", ".Tensor"})
      ops.push_back({name + overload, "self other", Bitwise, kOther, 1});
  }
  for (const std::string name : {"aten.__lshift__", "aten.__rshift__"}) {
    for (const char* overload : {".Scalar", ".Tensor"})
      ops.push_back({name + overload, "self other", Shift, kOther, 1, false});
  }
  for (const std::string name : {"isfinite", "isinf", "isnan"})
    ops.push_back({"aten." + name, "self", Unary(kNumbers), kOther, 1});
  std::ranges::move(
      WithFreeStrides({
          {"aten.atan2.out", "self other out", AngleInto, kAlone, 1},
          {"aten.floor_divide", "self other", Remainder, kOther, 1},
          {"aten.fmax", "self other", Binary(kNumbers), kOther, 1},
          {"aten.fmin", "self other", Binary(kNumbers), kOther, 1},
          {"aten.isclose", "self other rtol=1e-5 atol=1e-8 equal_nan=0", IsClose, kOther, 1},
          {"aten.logaddexp", "self other", Binary(kFloats), kOther, 1},
          {"aten.glu", "self dim=-1", Gated, kOther, 1},
          {"aten.log_sigmoid", "self", Unary(kFloats), kEpilogue, 1},
          {"aten.pow.Scalar", "self exponent", PowerOfNumber, kOther, 1},
          {"aten.pow.Tensor_Tensor", "self exponent", PowerOfTensors},
          {"aten.prelu", "self weight", LeakyByChannel, kEpilogue, 1},
          {"aten.softplus", "self beta=1 threshold=20", Activation({{1, 1, 0.5, 3}, {20, 20, 1.5}}),
           kEpilogue},
      }),
      std::back_inserter(ops));

  for (const std::string name : {"max.other", "maximum", "min.other", "minimum"})
    ops.push_back({"aten." + name, "self other", Binary(kNumbersAndBool), kEpilogue});
  ops.insert(ops.end(), {
                            {"aten.pow.Tensor_Scalar", "self exponent", Power, kEpilogue, 4},
                            {"aten.pow_.Scalar", "self exponent",
                             Activation({{2, 3, -1, 0.5, 1.5}}), kOther, 1},
                            {"aten.rsub.Scalar", "self other alpha=1", WithAlpha, kEpilogue},
                            {"aten.where.Scalar", "condition self other", Where(true, true)},
                            {"aten.where.ScalarOther", "condition self other", Where(false, true)},
                            {"aten.where.ScalarSelf", "condition self other", Where(true, false)},
                            {"aten.where.self", "condition self other", Where(false, false)},
                        });
  return ops;
}

}  // namespace difftest::fuzz
