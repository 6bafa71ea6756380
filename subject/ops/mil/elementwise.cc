#include "subject/blocks/elementwise.h"

#include <cmath>

#include "ir/mil/types.h"
#include "subject/ops/mil/arguments.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::mil {
namespace {

// A function of the named arguments, in the dtype of the last of them.
Lowering Plain(std::string_view function, const std::vector<std::string_view>& names) {
  return [=](const Arguments& in) {
    std::vector<View> operands;
    for (const std::string_view name : names) operands.push_back(in[name]);
    return Apply(in.graph(), function, operands, operands.back().dtype);
  };
}

Lowering WithEpsilon(std::string_view function, double epsilon) {
  return [=](const Arguments& in) {
    const View x = in["x"];
    return Apply(in.graph(), function,
                 {in.graph().Map("add", {x, in.ScalarOr("epsilon", epsilon)})}, x.dtype);
  };
}

View Cast(const Arguments& in) {
  return in.graph().Cast(in["x"], difftest::mil::DTypeNamed(in.Text("dtype", "")));
}

View Clip(const Arguments& in) {
  return Apply(in.graph(), "clamp", {in["x"], in["alpha"], in["beta"]}, in["x"].dtype);
}

View Divide(const Arguments& in) {
  return Plain(IsFloat(in["x"].dtype) ? "div" : "divide_toward_zero", {"x", "y"})(in)[0];
}

View Pow(const Arguments& in) {
  const View x = in["x"];
  const View y = in["y"];
  const std::optional<double> exponent =
      y.rank() == 0 ? EvaluateScalar(in.graph(), y) : std::nullopt;
  // At −0 and −∞, a root is not the power that MIL means.
  return exponent && std::abs(*exponent) != 0.5 ? Power(in.graph(), x, *exponent, x.dtype)
                                                : Apply(in.graph(), "pow", {x, y}, x.dtype);
}

}  // namespace

Table ElementwiseOps() {
  Table ops = {
      {"cast", Cast},
      {"clip", Clip},
      {"identity", [](const Arguments& in) { return in["x"]; }},
      {"inverse", WithEpsilon("reciprocal", 1e-4)},
      {"log", WithEpsilon("log", 1e-45)},
      {"pow", Pow},
      {"real_div", Divide},
      {"rsqrt", WithEpsilon("rsqrt", 1e-12)},
      {"select", Plain("where", {"cond", "a", "b"})},
      {"square", Plain("mul", {"x", "x"})},
  };
  for (const char* name : {"abs", "ceil", "exp", "floor", "logical_not", "relu", "round", "sigmoid",
                           "silu", "sqrt", "tanh"})
    ops.emplace_back(name, Plain(name, {"x"}));
  for (const char* name : {"add", "logical_and", "logical_or", "maximum", "minimum", "mul", "sub"})
    ops.emplace_back(name, Plain(name, {"x", "y"}));
  for (const auto& [name, function] : {std::pair("equal", "eq"),
                                       {"not_equal", "ne"},
                                       {"less", "lt"},
                                       {"less_equal", "le"},
                                       {"greater", "gt"},
                                       {"greater_equal", "ge"},
                                       {"floor_div", "divide_down"}})
    ops.emplace_back(name, Plain(function, {"x", "y"}));
  return ops;
}

}  // namespace difftest::subject::mil
