#include "subject/blocks/elementwise.h"

#include <cmath>

#include "ir/onnx/types.h"
#include "subject/ops/onnx/arguments.h"
#include "subject/ops/onnx/small_floats.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::onnx {
namespace {

Lowering Unary(std::string_view function) {
  return [=](const Arguments& in) { return Apply(in.graph(), function, {in[0]}, in[0].dtype); };
}

Lowering Binary(std::string_view function) {
  return
      [=](const Arguments& in) { return Apply(in.graph(), function, {in[0], in[1]}, in[0].dtype); };
}

View Fold(const Arguments& in, std::string_view function, DType dtype) {
  const std::vector<View> inputs = in.All();
  View y = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    const bool is_last = i + 1 == inputs.size() || dtype == DType::kU64;
    y = Apply(in.graph(), function, {y, inputs[i]}, is_last ? dtype : ComputeType(dtype));
  }
  return y;
}

Lowering Variadic(std::string_view function) {
  return [=](const Arguments& in) { return Fold(in, function, in.All()[0].dtype); };
}

View Mean(const Arguments& in) {
  const DType dtype = in.All()[0].dtype;
  const Formula sum(in.graph(), Fold(in, "add", ComputeType(dtype)));
  return (sum / static_cast<double>(in.All().size())).As(dtype);
}

// Its slope is 1/6 as an attribute, and so as f32. That shows only in f64.
View HardSwish(const Arguments& in) {
  if (in[0].dtype != DType::kF64) return Apply(in.graph(), "hardswish", {in[0]}, in[0].dtype);
  const Formula gate = (in.Compute(0) * (1.0F / 6) + 0.5)("clamp", 0, 1);
  return (gate * in[0]).As(DType::kF64);
}

View Divide(const Arguments& in) {
  return Apply(in.graph(), IsFloat(in[0].dtype) ? "div" : "divide_toward_zero", {in[0], in[1]},
               in[0].dtype);
}

View Modulo(const Arguments& in) {
  return Apply(in.graph(), in.Flag("fmod") ? "fmod" : "remainder", {in[0], in[1]}, in[0].dtype);
}

View Pow(const Arguments& in) {
  Graph& graph = in.graph();
  const DType dtype = in[0].dtype;
  if (dtype != in[1].dtype && (IsFloat(dtype) || IsFloat(in[1].dtype)))
    return graph.Cast(graph.Map("pow", {in[0], in[1]}, DType::kF64), dtype);
  const std::optional<double> exponent =
      in[1].rank() == 0 && IsFloat(dtype) ? EvaluateScalar(graph, in[1]) : std::nullopt;
  // At −0 and −∞, a root is not the power.
  return exponent && std::abs(*exponent) != 0.5 ? Power(graph, in[0], *exponent, dtype)
                                                : Apply(graph, "pow", {in[0], in[1]}, dtype);
}

View Shift(const Arguments& in) {
  const DType dtype = in[0].dtype;
  const Formula two(in.graph(), in.graph().Scalar(DType::kI64, 2));
  const std::string_view function =
      in.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "mul" : "divide_toward_zero";
  return Apply(in.graph(), function, {in[0], two("pow", in[1])}, dtype);
}

View Invert(const Arguments& in) {
  return Apply(in.graph(), "bitwise_xor", {in[0], in.graph().Scalar(DType::kI64, -1)}, in[0].dtype);
}

View IsInfinite(const Arguments& in) {
  const auto is = [&](std::string_view flag, double infinity) {
    return in.Compute(0)("eq", in.Flag(flag, true) ? infinity : NAN);
  };
  return is("detect_negative", -HUGE_VAL)("logical_or", is("detect_positive", HUGE_VAL))
      .As(DType::kBool);
}

View Clip(const Arguments& in) {
  const DType dtype = in[0].dtype;
  const auto limit = [&](std::string_view name) {
    return in.graph().Reshape(in.Named(name, dtype), {});
  };
  if (in.Has("min") && in.Has("max"))
    return Apply(in.graph(), "clamp", {in[0], limit("min"), limit("max")}, dtype);
  if (in.Has("min")) return Apply(in.graph(), "maximum", {in[0], limit("min")}, dtype);
  return in.Has("max") ? Apply(in.graph(), "minimum", {in[0], limit("max")}, dtype) : in[0];
}

View Sign(const Arguments& in) {
  const Formula sign(in.graph(), Unary("sign")(in)[0]);
  return IsFloat(in[0].dtype) ? sign.Unless(in.Compute(0)("isnan"), NAN).As(in[0].dtype)
                              : sign.view();
}

View Gelu(const Arguments& in) {
  const bool is_exact = in.Choice("approximate", {"none", "tanh"}) == "none";
  return Apply(in.graph(), is_exact ? "gelu" : "gelu_tanh", {in[0]}, in[0].dtype);
}

View Softplus(const Arguments& in) {
  return in.Compute(0)("softplus", 1, HUGE_VAL).As(in[0].dtype);
}

View Cast(const Arguments& in) {
  in.Ignore({"saturate", "round_mode"});  // Only floats of 8 bits have them.
  const auto [dtype, bits] = difftest::onnx::ElementOf(in.Int("to", 0));
  if (IsFloat8(dtype)) return ToSmallFloat(in, in[0], {dtype, bits});
  if (bits == 0) return in.graph().Cast(in[0], dtype);
  // As between wider integers, the low bits are kept.
  const double least = RangeOf(dtype, bits).lowest;
  const Formula whole(in.graph(), in.graph().Cast(in[0], DType::kI64));
  return ((whole - least)("bitwise_and", (1 << bits) - 1) + least).As(dtype);
}

std::vector<View> Dropout(const Arguments& in) {
  if (in.IsTraining() && in.Real("ratio", 0.5) != 0)
    throw UnsupportedError("dropout is random in training");
  in.Ignore({"ratio", "seed"});
  const DType mask = in.opset() < 10 ? in[0].dtype : DType::kBool;
  return {in[0], in.graph().Scalar(mask, 1).BroadcastTo(in[0].shape())};
}

// Before opset 7, a vector has a slope for each channel.
View ParametricRelu(const Arguments& in) {
  const View x = in[0];
  const bool is_by_channel = in.opset() < 7 && in[1].rank() == 1 && x.rank() > 2;
  const View slope = is_by_channel ? FromAxis(in[1], 1, x.rank()) : in[1];
  const View scaled = Apply(in.graph(), "mul", {x, slope}, x.dtype);
  return Apply(in.graph(), "where", {in.Compute(0)("lt", 0), scaled, x}, x.dtype);
}

}  // namespace

Table ElementwiseOps() {
  Table ops = {
      {"BitShift", Shift},
      {"BitwiseNot", Invert},
      {"Cast", Cast},
      {"Clip", Clip},
      {"Div", Divide},
      {"Dropout", Dropout},
      {"Gelu", Gelu},
      {"HardSwish", HardSwish},
      {"Identity", [](const Arguments& in) { return in[0]; }},
      {"IsInf", IsInfinite},
      {"IsNaN", Unary("isnan")},
      {"Max", Variadic("maximum")},
      {"Mean", Mean},
      {"Min", Variadic("minimum")},
      {"Mod", Modulo},
      {"Not", Unary("logical_not")},
      {"PRelu", ParametricRelu},
      {"Pow", Pow},
      {"Sign", Sign},
      {"Softplus", Softplus},
      {"Sum", Variadic("add")},
      {"Where",
       [](const Arguments& in) {
         return Apply(in.graph(), "where", {in[0], in[1], in[2]}, in[1].dtype);
       }},
  };
  for (const char* function :
       {"abs",   "acos",       "acosh", "asin",    "asinh", "atan", "atanh", "ceil",
        "cos",   "cosh",       "erf",   "exp",     "floor", "log",  "neg",   "relu",
        "round", "reciprocal", "sin",   "sigmoid", "sinh",  "sqrt", "tan",   "tanh"}) {
    std::string name = function;
    name[0] += 'A' - 'a';
    ops.emplace_back(name, Unary(function));
  }
  for (const auto& [name, function] : {std::pair("Add", "add"),
                                       {"Sub", "sub"},
                                       {"Mul", "mul"},
                                       {"And", "logical_and"},
                                       {"Or", "logical_or"},
                                       {"Xor", "logical_xor"},
                                       {"BitwiseAnd", "bitwise_and"},
                                       {"BitwiseOr", "bitwise_or"},
                                       {"BitwiseXor", "bitwise_xor"},
                                       {"Equal", "eq"},
                                       {"Greater", "gt"},
                                       {"Less", "lt"}})
    ops.emplace_back(name, Binary(function));
  return ops;
}

}  // namespace difftest::subject::onnx
