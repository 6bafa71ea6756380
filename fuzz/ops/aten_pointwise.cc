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
  for (size_t i = 0, count = ops.size(); i < count; ++i) ops.push_back(InPlace(ops[i]));

  for (const std::string name : {"max.other", "maximum", "min.other", "minimum"})
    ops.push_back({"aten." + name, "self other", Binary(kNumbersAndBool), kEpilogue});
  ops.insert(ops.end(), {
                            {"aten.pow.Tensor_Scalar", "self exponent", Power, kEpilogue, 4},
                            {"aten.rsub.Scalar", "self other alpha=1", WithAlpha, kEpilogue},
                            {"aten.where.Scalar", "condition self other", Where(true, true)},
                            {"aten.where.ScalarOther", "condition self other", Where(false, true)},
                            {"aten.where.ScalarSelf", "condition self other", Where(true, false)},
                            {"aten.where.self", "condition self other", Where(false, false)},
                        });
  return ops;
}

}  // namespace difftest::fuzz
