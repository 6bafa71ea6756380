#include <array>
#include <numbers>

#include "harness/engines/onnx/translation.h"
#include "ir/format.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

// ATen calls it other, and MIL y.
std::string_view Second(const Translation& c) { return c.Has("y") ? "y" : "other"; }

// PyTorch does not narrow a number, or a tensor of another dtype, to f16 before it computes.
DType WorkingType(const Translation& c) {
  for (const std::string_view name : {c.first(), Second(c)}) {
    if (c.Find(name) == nullptr || c.Find(name)->dtype != c.dtype()) return Wide(c.dtype());
  }
  return c.dtype();
}

// The dtype in which PyTorch compares the two operands.
DType CommonType(const Translation& c) {
  struct Claim {
    int category;  // Bool, integer or float.
    int priority;  // A number, a tensor of rank 0, or another tensor.
    DType dtype;
  };
  const auto claim = [&](std::string_view name) {
    const Variable* x = c.Find(name);
    DType dtype = c.step().Find<double>(name) != nullptr ? kF32 : kI64;
    if (c.step().Find<bool>(name) != nullptr) dtype = kBool;
    if (x != nullptr) dtype = x->dtype;
    return Claim{IsFloat(dtype) ? 2 : static_cast<int>(dtype != kBool),
                 x == nullptr ? 0 : 1 + static_cast<int>(!x->shape.empty()), dtype};
  };
  const Claim a = claim(c.first());
  const Claim b = claim(Second(c));
  if (a.category != b.category) return a.category > b.category ? a.dtype : b.dtype;
  if (a.priority != b.priority) return a.priority > b.priority ? a.dtype : b.dtype;
  if (a.dtype != b.dtype && SizeOf(a.dtype) == SizeOf(b.dtype))
    return IsFloat(a.dtype) ? kF32 : kI16;
  return SizeOf(a.dtype) > SizeOf(b.dtype) ? a.dtype : b.dtype;
}

Rule Unary(const std::string& type) {
  return [type](const Translation& c) { return c(type, {c.As(c.first(), c.dtype())}); };
}

Rule Rounding(const std::string& type) {
  return [type](const Translation& c) {
    return IsFloat(c.dtype()) ? c(type, {c[c.first()]}) : c[c.first()];
  };
}

Rule Binary(const std::string& type, const std::string& on_bools) {
  return [=](const Translation& c) {
    // One that only picks an operand picks it as PyTorch has narrowed it.
    const DType dtype = type == "Max" || type == "Min" ? c.dtype() : WorkingType(c);
    return c(dtype == kBool ? on_bools : type, {c.As(c.first(), dtype), c.As(Second(c), dtype)});
  };
}

Rule WithAlpha(const std::string& type, bool is_reversed = false) {
  return [=](const Translation& c) {
    const bool scales = c.Real("alpha", 1) != 1;
    const DType dtype = scales ? Wide(c.dtype()) : WorkingType(c);
    Wires operands = {c.As(c.first(), dtype), c.As(Second(c), dtype)};
    if (is_reversed) std::swap(operands[0], operands[1]);
    if (scales) operands[1] = c("Mul", {operands[1], c.As("alpha", dtype)});
    return c(dtype == kBool ? "Or" : type, operands);
  };
}

Rule Comparison(const std::string& type, bool is_negated = false) {
  return [=](const Translation& c) {
    const DType dtype = CommonType(c) == kBool && type != "Equal" ? kI32 : CommonType(c);
    const Wire y = c(type, {c.As(c.first(), dtype), c.As(Second(c), dtype)}, {}, kBool);
    return is_negated ? c("Not", {y}) : y;
  };
}

Rule Logical(const std::string& type) {
  return [type](const Translation& c) {
    if (!c.Has(Second(c))) return c(type, {c.As(c.first(), kBool)});
    const auto truth = [&](std::string_view name) {
      return c.Cast(c.As(name, CommonType(c)), kBool);
    };
    return c(type, {truth(c.first()), truth(Second(c))});
  };
}

Rule Where(std::string_view condition, std::string_view yes, std::string_view no) {
  return [=](const Translation& c) {
    return c("Where", {c.As(condition, kBool), c.As(yes, c.dtype()), c.As(no, c.dtype())}, {},
             c.dtype());
  };
}

// Each of `types` in turn, on x plus MIL's epsilon.
Rule Chain(const std::vector<std::string>& types, double epsilon = 0) {
  return [=](const Translation& c) {
    Wire y = c.As(c.first(), Wide(c.dtype()));
    if (epsilon > 0)
      y = c("Add",
            {y, c.Has("epsilon") ? c.Parameter("epsilon", y.dtype) : c.Number(y.dtype, epsilon)});
    for (const std::string& type : types) y = c(type, {y});
    return y;
  };
}

Wire Relu(const Translation& c) {
  const Wire x = c[c.first()];
  std::map<size_t, Affine>& quantized = c.context().quantized;
  const auto affine = quantized.find(c.step().Reads()[0].index);
  if (affine == quantized.end()) return x.dtype == kU8 ? x : c("Relu", {x});
  quantized[c.step().results[0].index] = affine->second;
  return c("Max", {x, affine->second.zero_point});
}

Rule Hard(const std::string& type, const Attributes& attributes) {
  return [=](const Translation& c) {
    if (c.dtype() == kF64) c.Refuse("ONNX holds its slope as an f32");
    return c(type, {c["self"]}, attributes);
  };
}

Wire Silu(const Translation& c) {
  const Wire x = c.As(c.first(), Wide(c.dtype()));
  return c("Mul", {x, c("Sigmoid", {x})});
}

// Before opset 20, as PyTorch's exporter spells it.
Wire Gelu(const Translation& c) {
  const std::string form = c.Text("approximate", "none");
  if (c.opset() >= 20) return c("Gelu", {c["self"]}, {{"approximate", form}});
  const Wire x = c.As("self", Wide(c.dtype()));
  const auto times = [&](const Wire& y, double factor) {
    return c("Mul", {y, c.Number(x.dtype, factor)});
  };
  Wire gate;
  if (form == "tanh") {
    const Wire cubic = c("Add", {x, times(c("Mul", {x, c("Mul", {x, x})}), 0.044715)});
    gate = c("Tanh", {times(cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    gate = c("Erf", {c("Div", {x, c.Number(x.dtype, std::numbers::sqrt2)})});
  }
  return times(c("Mul", {x, c("Add", {gate, c.Number(x.dtype, 1)})}), 0.5);
}

Rule Bitwise(const std::string& type) {
  return [type](const Translation& c) {
    if (c.dtype() != kBool && c.opset() < 18) c.Refuse("ONNX has bitwise ops from opset 18 on");
    if (type == "Not") return Unary(c.dtype() == kBool ? type : "BitwiseNot")(c);
    return Binary("Bitwise" + type, type)(c);
  };
}

// Without a limit, ONNX's Clip would clip an infinity to the largest number.
Rule Clip(std::string_view low, std::string_view high) {
  return [=](const Translation& c) {
    const auto limit = [&](std::string_view name, double fallback) {
      return c.Has(name) || !IsFloat(c.dtype()) ? c.Parameter(name, c.dtype())
                                                : c.Number(c.dtype(), fallback);
    };
    return c("Clip", {c.As(c.first(), c.dtype()), limit(low, -HUGE_VAL), limit(high, HUGE_VAL)});
  };
}

Wire ClampToTensors(const Translation& c) {
  Wire y = c.As("self", c.dtype());
  if (c.Has("min")) y = c("Max", {y, c.As("min", c.dtype())});
  return c.Has("max") ? c("Min", {y, c.As("max", c.dtype())}) : y;
}

// ONNX does not say that Pow wraps, as PyTorch's does on integers.
Wire Power(const Translation& c) {
  constexpr int64_t kMostFactors = 64;
  const DType dtype = Wide(c.dtype());
  if (!IsFloat(dtype) && !c.Has("y") && c.Find("exponent") == nullptr && c.Int("exponent") > 0 &&
      c.Int("exponent") <= kMostFactors) {
    const Wire x = c.As(c.first(), dtype);
    Wire y = x;
    for (int64_t factors = 1; factors < c.Int("exponent"); ++factors) y = c("Mul", {y, x});
    return y;
  }
  return c("Pow", {c.As(c.first(), dtype), c.As(c.Has("y") ? "y" : "exponent", dtype)});
}

// ONNX's Div truncates integers. In f64 the quotient of two i32 has the right floor.
Wire FloorDivide(const Translation& c) {
  const DType dtype = IsFloat(c.dtype()) ? Wide(c.dtype()) : kF64;
  return c("Floor", {c("Div", {c.As("x", dtype), c.As("y", dtype)})});
}

}  // namespace

RuleTable PointwiseRules() {
  RuleTable table = {
      {"aten.abs mil.abs", Unary("Abs")},
      {"aten.add.Scalar aten.add.Tensor mil.add", WithAlpha("Add")},
      {"aten.ceil mil.ceil", Rounding("Ceil")},
      {"aten.clamp aten.clamp_max aten.clamp_min", Clip("min", "max")},
      {"aten.clamp.Tensor aten.clamp_max.Tensor aten.clamp_min.Tensor", ClampToTensors},
      {"aten.div.Scalar aten.div.Tensor mil.real_div", Binary("Div", "")},
      {"aten.cos", Unary("Cos")},
      {"aten.erf", Unary("Erf")},
      {"aten.exp mil.exp", Unary("Exp")},
      {"aten.gelu", Gelu},
      {"aten.sin", Unary("Sin")},
      {"aten.__and__.Tensor aten.bitwise_and.Scalar aten.bitwise_and.Tensor", Bitwise("And")},
      {"aten.__or__.Tensor aten.bitwise_or.Scalar aten.bitwise_or.Tensor", Bitwise("Or")},
      {"aten.bitwise_not", Bitwise("Not")},
      {"aten.bitwise_xor.Scalar aten.bitwise_xor.Tensor", Bitwise("Xor")},
      {"aten.logical_xor", Logical("Xor")},
      {"aten.floor mil.floor", Rounding("Floor")},
      {"aten.hardsigmoid", Hard("HardSigmoid", {{"alpha", 1.0 / 6}})},
      {"aten.hardswish", Hard("HardSwish", {})},
      {"aten.log", Unary("Log")},
      {"aten.logical_and mil.logical_and", Logical("And")},
      {"aten.logical_not mil.logical_not", Logical("Not")},
      {"aten.logical_or mil.logical_or", Logical("Or")},
      {"aten.masked_fill.Scalar aten.masked_fill.Tensor", Where("mask", "value", "self")},
      {"aten.max.other aten.maximum mil.maximum", Binary("Max", "Or")},
      {"aten.min.other aten.minimum mil.minimum", Binary("Min", "And")},
      {"aten.mul.Scalar aten.mul.Tensor mil.mul", Binary("Mul", "And")},
      {"aten.neg", Unary("Neg")},
      {"aten.pow.Scalar aten.pow.Tensor_Scalar aten.pow.Tensor_Tensor mil.pow", Power},
      {"aten.reciprocal", Unary("Reciprocal")},
      {"aten.relu mil.relu", Relu},
      {"aten.round mil.round", Rounding("Round")},
      {"aten.rsqrt", Chain({"Sqrt", "Reciprocal"})},
      {"aten.rsub.Scalar", WithAlpha("Sub", true)},
      {"aten.sigmoid mil.sigmoid", Unary("Sigmoid")},
      {"aten.silu mil.silu", Silu},
      {"aten.sqrt mil.sqrt", Unary("Sqrt")},
      {"aten.sub.Scalar aten.sub.Tensor mil.sub", WithAlpha("Sub")},
      {"aten.tanh mil.tanh", Unary("Tanh")},
      {"aten.where.Scalar aten.where.ScalarOther aten.where.ScalarSelf aten.where.self",
       Where("condition", "self", "other")},
      {"mil.clip", Clip("alpha", "beta")},
      {"mil.floor_div", FloorDivide},
      {"mil.inverse", Chain({"Reciprocal"}, 1e-4)},
      {"mil.log", Chain({"Log"}, 1e-45)},
      {"mil.rsqrt", Chain({"Sqrt", "Reciprocal"}, 1e-12)},
      {"mil.select", Where("cond", "a", "b")},
      {"mil.square", [](const Translation& c) { return c("Mul", {c["x"], c["x"]}); }},
  };
  for (const auto& [aten, mil, type] : {std::array{"eq", "equal", "Equal"},
                                        {"ne", "not_equal", "Equal"},
                                        {"lt", "less", "Less"},
                                        {"le", "less_equal", "LessOrEqual"},
                                        {"gt", "greater", "Greater"},
                                        {"ge", "greater_equal", "GreaterOrEqual"}}) {
    table.emplace_back(Format("aten.{0}.Scalar aten.{0}.Tensor mil.{1}", aten, mil),
                       Comparison(type, std::string_view(aten) == "ne"));
  }
  return table;
}

}  // namespace difftest::harness::to_onnx
