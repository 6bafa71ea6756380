// ONNX Runtime's ops on 8-bit codes.

#include "subject/ops/microsoft/codes.h"

#include "subject/blocks/movement.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

Formula Dequantized(const Arguments& in, const ScaledCodes& x) {
  Graph& graph = in.graph();
  const View zero_point = x.zero_point.value_or(graph.Scalar(x.codes.dtype, 0));
  return {graph,
          Dequantize(graph, x.codes, {graph.Reshape(x.scale, {}), graph.Reshape(zero_point, {})},
                     DType::kF32)};
}

Formula Dequantized(const Arguments& in, const std::string& name) {
  return Dequantized(in,
                     {in.Named(name), in.Named(name + "_scale"), in.IfGiven(name + "_zero_point")});
}

View Quantized(const Arguments& in, const Formula& y, const std::string& name, DType dtype) {
  Graph& graph = in.graph();
  const View zero_point = in.IfGiven(name + "_zero_point").value_or(graph.Scalar(dtype, 0));
  return Quantize(graph, y / graph.Reshape(in.Named(name + "_scale"), {}),
                  graph.Scalar(DType::kF32, 1), graph.Reshape(zero_point, {}), RangeOf(dtype),
                  dtype);
}

Lowering Between(Formula (*function)(const Arguments&, const Formula&)) {
  return [=](const Arguments& in) {
    return Quantized(in, function(in, Dequantized(in, "X")), "Y", in[0].dtype);
  };
}

Lowering OfPair(const char* function) {
  return [=](const Arguments& in) {
    return Quantized(in, Dequantized(in, "A")(function, Dequantized(in, "B")), "C", in[0].dtype);
  };
}

Formula Averaged(const Arguments& in, const Formula& x) {
  Require(x.shape().size() >= 3, "it needs a batch of images");
  const Axes order = in.Flag("channels_last") ? ChannelsLastOrder(x.shape().size())
                                              : IdentityOrder(x.shape().size());
  const View y =
      in.Onnx(in.Has("kernel_shape") ? "AveragePool" : "GlobalAveragePool",
              {{"X", x.view().Permute(Inverse(order))}},
              {"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"})[0];
  return x.With(y.Permute(order));
}

Formula SoftmaxOfCodes(const Arguments& in, const Formula& x) {
  Graph& graph = in.graph();
  const size_t axis = in.Axis(x.shape().size(), -1);
  const size_t merged = in.Int("opset", 13) < 13 ? x.shape().size() - axis : 1;
  return x.With(
      graph.Reshape(SoftmaxAlong(graph, MergeAxes(graph, x, axis, merged), axis), x.shape()));
}

View JoinedCodes(const Arguments& in) {
  const std::vector<View> inputs = in.List("inputs");
  Require(!inputs.empty() && inputs.size() % 3 == 0, "the inputs do not come in threes");
  std::vector<View> parts;
  for (size_t i = 0; i < inputs.size(); i += 3)
    parts.push_back(Quantized(in, Dequantized(in, {inputs[i], inputs[i + 1], inputs[i + 2]}), "Y",
                              inputs[0].dtype));
  return Concatenate(in.graph(), parts, in.Axis(parts[0].rank(), 0), parts[0].dtype);
}

Formula SumsOf(const Arguments& in, const ScaledCodes& a, const ScaledCodes& b) {
  return {in.graph(), in.Onnx("MatMulInteger", {{"A", a.codes},
                                                {"B", b.codes},
                                                {"a_zero_point", a.zero_point},
                                                {"b_zero_point", b.zero_point}})[0]};
}

Formula TimesScales(const Formula& sums, const ScaledCodes& a, const ScaledCodes& b) {
  return sums.With(sums.As(DType::kF32)) * (sums.With(a.scale) * b.scale);
}

View GemmOfCodes(const Arguments& in) {
  Require(in[0].rank() == 2 && in[3].rank() == 2, "it needs two matrices");
  const ScaledCodes a = {in.Flag("transA") ? SwapAxes(in[0], 0, 1) : in[0], in[1], in[2]};
  const ScaledCodes b = {in.Flag("transB") ? SwapAxes(in[3], 0, 1) : in[3], in[4],
                         in.IfGiven("b_zero_point")};
  Formula sums = SumsOf(in, a, b);
  if (in.Has("C")) sums = sums + in.Named("C").BroadcastTo(sums.shape());
  const Formula y = TimesScales(sums, a, b) * in.Real("alpha", 1);
  return in.Has("Y_scale") ? Quantized(in, y, "Y", in.Named("Y_zero_point").dtype) : y.view();
}

View TimesWeights(const Arguments& in, const ScaledCodes& a) {
  return MultiplyScaled(in, a, {in[1], in.Named("b_scale"), in.IfGiven("b_zero_point")},
                        in.IfGiven("bias"));
}

Lowering LikeOnnx(const char* type, const std::string& letter) {
  return [=](const Arguments& in) {
    const std::string zero_point = letter + "_zero_point";
    return in.Onnx(type,
                   {{"x", in[0]}, {letter + "_scale", in[1]}, {zero_point, in.IfGiven(zero_point)}},
                   {"axis"});
  };
}

}  // namespace

View MultiplyScaled(const Arguments& in, const ScaledCodes& a, const ScaledCodes& b,
                    const std::optional<View>& bias) {
  const Formula y = TimesScales(SumsOf(in, a, b), a, b);
  return (bias ? y + *bias : y).As(b.scale.dtype);
}

Table OpsOnCodes() {
  return {
      {"DequantizeLinear", LikeOnnx("DequantizeLinear", "x")},
      {"DynamicQuantizeMatMul",
       [](const Arguments& in) {
         const std::vector<View> a = in.Onnx("DynamicQuantizeLinear", {{"x", in[0]}}, {}, 3);
         return TimesWeights(in, {a[0], a[1], a[2]});
       }},
      {"MatMulIntegerToFloat",
       [](const Arguments& in) {
         return TimesWeights(in, {in[0], in[2], in.IfGiven("a_zero_point")});
       }},
      {"QGemm", GemmOfCodes},
      {"QLinearAdd", OfPair("add")},
      {"QLinearAveragePool", Between(Averaged)},
      {"QLinearConcat", JoinedCodes},
      {"QLinearGlobalAveragePool", Between(Averaged)},
      {"QLinearLeakyRelu", Between([](const Arguments& in, const Formula& x) {
         return (x * in.Real("alpha", 0.01F)).Unless(x("gt", 0), x);
       })},
      {"QLinearMul", OfPair("mul")},
      {"QLinearSigmoid", Between([](const Arguments&, const Formula& x) { return x("sigmoid"); })},
      {"QLinearSoftmax", Between(SoftmaxOfCodes)},
      {"QLinearWhere",
       [](const Arguments& in) {
         return Quantized(in, Dequantized(in, "B").Unless(in[0], Dequantized(in, "A")), "C",
                          in[1].dtype);
       }},
      {"QuantizeLinear", LikeOnnx("QuantizeLinear", "y")},
  };
}

}  // namespace difftest::subject::onnx
