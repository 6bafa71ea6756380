// Elementary functions, activations and divisions with a remainder.

#include <numbers>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

Rule Plain(const std::string& type) {
  return [type](const Translation& c) { return c(type, {c.As(c.first(), c.dtype())}); };
}

Wire Widened(const Translation& c, std::string_view name = "self") {
  return c.As(name, Wide(c.dtype()));
}

Wire IsSmall(const Translation& c, const Wire& x) { return c.IsBelow(c("Abs", {x}), 0.5); }

// Near 0, exp(x) - 1 and log(1 + x) would lose their digits.
Wire Expm1(const Translation& c) {
  const Wire x = Widened(c);
  const Wire half = c.With("Mul", x, 0.5);
  const Wire near = c("Mul", {c.With("Mul", c("Sinh", {half}), 2), c("Exp", {half})});
  return c.Where(IsSmall(c, x), near, c.With("Sub", c("Exp", {x}), 1));
}

Wire Log1p(const Translation& c) {
  const Wire x = Widened(c);
  const Wire near = c.With("Mul", c("Atanh", {c("Div", {x, c.With("Add", x, 2)})}), 2);
  return c.Where(IsSmall(c, x), near, c("Log", {c.With("Add", x, 1)}));
}

Rule Logarithm(double of_base) {
  return [of_base](const Translation& c) { return c.With("Div", c("Log", {Widened(c)}), of_base); };
}

Wire HasSign(const Translation& c, const Wire& x) {
  return c.Test("Or", {c.IsBelow(x, 0), c.IsBelow(c("Div", {c.Number(x.dtype, 1), x}), 0)});
}

Wire Atan2(const Translation& c) {
  const Wire y = Widened(c);
  const Wire x = Widened(c, "other");
  const auto number = [&](double value) { return c.Number(x.dtype, value); };
  const Wire rise = c("Abs", {y});
  const Wire run = c("Abs", {x});
  const Wire of_equals = c.Where(c.Equals(run, 0), number(0), number(std::numbers::pi / 4));
  const Wire acute =
      c.Where(c.Test("Equal", {rise, run}), of_equals, c("Atan", {c("Div", {rise, run})}));
  const Wire angle = c.Where(HasSign(c, x), c("Sub", {number(std::numbers::pi), acute}), acute);
  return c.Where(HasSign(c, y), c("Neg", {angle}), angle);
}

Wire Sign(const Translation& c) {
  Wire x = c["self"];
  if (x.dtype == kBool) return x;
  const Wire y = c("Sign", {x});
  return IsFloat(x.dtype) ? c.Where(c.Test("IsNaN", {x}), c.Number(x.dtype, 0), y) : y;
}

Rule Class(const std::string& type) {
  return [type](const Translation& c) {
    return c.Test(type, {c.As("self", c["self"].dtype == kF64 ? kF64 : kF32)});
  };
}

Wire Truncated(const Translation& c, const Wire& x) {
  return IsFloat(x.dtype) ? c.Where(c.IsBelow(x, 0), c("Ceil", {x}), c("Floor", {x})) : x;
}

struct Division {
  Wire a;
  Wire b;
  Wire rest;        // With the sign of `a`.
  Wire is_crossed;  // The rest is not 0, and has the other sign than `b`.
};

Division Divide(const Translation& c) {
  const Wire a = Widened(c);
  const Wire b = Widened(c, "other");
  const Wire rest = c("Mod", {a, b}, {{"fmod", 1}});
  const Wire differs = c.Test("Xor", {c.IsBelow(rest, 0), c.IsBelow(b, 0)});
  return {a, b, rest, c.Test("And", {differs, c.Test("Not", {c.Equals(rest, 0)})})};
}

Wire Modulo(const Translation& c, int64_t fmod) {
  return c("Mod", {c.As("self", c.dtype()), c.As("other", c.dtype())}, {{"fmod", fmod}});
}

Wire Remainder(const Translation& c) {
  if (!IsFloat(c.dtype())) return Modulo(c, 0);
  const Wire b = c.Cast(c.As("other", c.dtype()), Wide(c.dtype()));
  const Wire rest = c.Cast(Modulo(c, 1), b.dtype);
  const Wire is_crossed = c.IsBelow(c("Mul", {c("Sign", {rest}), c("Sign", {b})}), 0);
  return c.Where(is_crossed, c("Add", {rest, b}), rest);
}

Wire Quotient(const Translation& c) {
  const std::string mode =
      c.Text("rounding_mode", c.step().op.starts_with("aten.floor") ? "floor" : "");
  if (mode != "floor") {
    const Wire y = c("Div", {Widened(c), Widened(c, "other")});
    return mode.empty() ? y : Truncated(c, c.Cast(y, c.dtype()));
  }
  const auto [a, b, rest, is_crossed] = Divide(c);
  const Wire plain = c("Div", {a, b});
  const Wire down = c.Cast(is_crossed, a.dtype);
  if (!IsFloat(a.dtype)) return c("Sub", {plain, down});
  const Wire whole = c("Round", {c("Sub", {c("Div", {c("Sub", {a, rest}), b}), down})});
  return c.Where(c.Equals(b, 0), plain, whole);
}

double Factor(const Translation& c, std::string_view name, double fallback) {
  const double factor = c.Real(name, fallback);
  if (c.dtype() == kF64 && RoundTo(kF32, factor) != factor)
    c.Refuse("ONNX holds its factors as f32");
  return factor;
}

Wire Elu(const Translation& c) {
  const double alpha = Factor(c, "alpha", 1);
  const double scale = Factor(c, "scale", 1);
  if (c.Real("input_scale", 1) == 1) {
    return scale == 1 ? c("Elu", {c["self"]}, {{"alpha", alpha}})
                      : c("Selu", {c["self"]}, {{"alpha", alpha}, {"gamma", scale}});
  }
  const Wire x = Widened(c);
  const Wire inner = c.With("Mul", x, c.Real("input_scale"));
  if (c.Real("input_scale") < 0) c.Refuse("ONNX's Elu tells its sides by the scaled input");
  return c.With("Mul", c.Where(c.IsBelow(x, 0), c("Elu", {inner}, {{"alpha", alpha}}), x), scale);
}

Wire Between(const Translation& c, double low, double high) {
  const auto limit = [&](std::string_view name, double fallback) {
    return c.Has(name) ? c.As(name, c.dtype()) : c.Number(c.dtype(), fallback);
  };
  return c("Clip", {c["self"], limit("min_val", low), limit("max_val", high)});
}

Wire PRelu(const Translation& c) {
  Shape shape(std::max<int64_t>(c.RankOf("self") - 1, 0), 1);
  if (!shape.empty()) shape[0] = ElementCount(c.ShapeOf("weight"));
  return c("PRelu", {c["self"], c.Reshape(c["weight"], shape)});
}

}  // namespace

RuleTable FunctionRules() {
  return {
      {"aten.acos", Plain("Acos")},
      {"aten.acosh", Plain("Acosh")},
      {"aten.asin", Plain("Asin")},
      {"aten.asinh", Plain("Asinh")},
      {"aten.atan", Plain("Atan")},
      {"aten.atan2", Atan2},
      {"aten.atanh", Plain("Atanh")},
      {"aten.cosh", Plain("Cosh")},
      {"aten.div.Scalar_mode aten.div.Tensor_mode aten.floor_divide aten.floor_divide.Scalar",
       Quotient},
      {"aten.elu", Elu},
      {"aten.expm1", Expm1},
      {"aten.fmod.Scalar aten.fmod.Tensor", [](const Translation& c) { return Modulo(c, 1); }},
      {"aten.hardtanh", [](const Translation& c) { return Between(c, -1, 1); }},
      {"aten.isinf", Class("IsInf")},
      {"aten.isnan", Class("IsNaN")},
      {"aten.leaky_relu",
       [](const Translation& c) {
         return c("LeakyRelu", {c["self"]}, {{"alpha", Factor(c, "negative_slope", 0.01)}});
       }},
      {"aten.log10", Logarithm(std::numbers::ln10)},
      {"aten.log1p", Log1p},
      {"aten.log2", Logarithm(std::numbers::ln2)},
      {"aten.prelu", PRelu},
      {"aten.relu6", [](const Translation& c) { return Between(c, 0, 6); }},
      {"aten.remainder.Scalar aten.remainder.Tensor", Remainder},
      {"aten.sign", Sign},
      {"aten.sinh", Plain("Sinh")},
      {"aten.tan", Plain("Tan")},
      {"aten.trunc", [](const Translation& c) { return Truncated(c, c["self"]); }},
  };
}

}  // namespace difftest::harness::to_onnx
